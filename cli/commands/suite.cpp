#include <fmt/format.h>

#include "cli/commands/common.hpp"
#include "cli/workflows/suite/new_failures.hpp"
#include "cli/workflows/suite/reports.hpp"
#include "harness/base/error.hpp"
#include "harness/base/text.hpp"

namespace fxr {

int suite_command(const Arguments& arguments) {
  const SuiteArguments& given = arguments.suite;
  const bool slurm = arguments.shards.slurm;
  if ((slurm || given.minify || arguments.resume) && arguments.output.empty())
    throw InputError("--slurm, --minify and --resume need a folder: pass -o");
  // The baseline is read first, since it may be the file that this run replaces.
  const auto baseline =
      given.baseline.empty() ? std::nullopt : std::optional(read_baseline(given.baseline));
  Workspace workspace;
  Pool pool(workspace);
  SuiteOptions options{.roots = given.paths,
                       .selection = {given.names, given.tags, given.skipped_tags},
                       .flags = arguments.flags,
                       .required = given.required,
                       .sharding = sharding_of(arguments.shards),
                       .resume = arguments.resume,
                       .baseline = given.baseline};
  OutputFolder folder = suite_folder(arguments.output.empty() ? workspace.new_folder("suite")
                                                              : fs::path(arguments.output));
  std::vector<fs::path> folders{folder.path()};
  if (given.merge) {
    folders.assign(given.paths.begin(), given.paths.end());
  } else if (slurm) {
    folders = run_suite_on_slurm(options, folder, pool);
  } else {
    run_suite(options, folder, pool);
  }
  Summary summary = summarise(folders, baseline);
  if (given.merge || slurm) require_all_shards(summary);
  if (given.merge) clear_reports(options, folder);
  if (given.merge && std::ranges::none_of(folders, [&](const fs::path& shard) {
        return lies_in(folder.path(), shard) && lies_in(shard, folder.path());
      }))
    folder.remove("results.jsonl");
  if (!arguments.output.empty()) write_reports(summary, folder);
  if (given.minify && !summary.groups.empty()) {
    minify_new_failures(summary, options, folder, pool);
    write_reports(summary, folder);
  }
  Json json = arguments.json ? encode(summary) : Json();
  if (given.update) {
    json["updated"] = update_expectations(summary);
    say(fmt::format("updated {}", plural(json["updated"].size(), "expectation")));
  }
  print_result(arguments, json, render_text(summary));
  return summary.exit_code();
}

}  // namespace fxr
