#include "minifier/new_failures.hpp"

#include "harness/base/error.hpp"
#include "harness/base/hash.hpp"
#include "harness/formats/read.hpp"
#include "harness/suite/details.hpp"
#include "minifier/from_program.hpp"
#include "minifier/scenario.hpp"

namespace fxr {
namespace {

constexpr double kDefaultSuiteBudget = 1200;

/// Returns the details to show, or null if nothing was reduced.
Json minify_case(const Case& subject, const fs::path& folder, Lab& lab) {
  const Settings& settings = lab.settings();
  TensorStore& store = lab.workspace().store();
  Json graph;
  if (subject.kind == Case::Kind::Scenario) {
    if (minify_scenario(parse_scenario(read_file(subject.input), subject.input, store), folder, lab)
            .report.findings.empty())
      return nullptr;
  } else {
    std::vector<std::string> command{lab.python()};
    command.insert(command.end(), subject.program.begin(), subject.program.end());
    const MinifyOptions options{.input = subject.name,
                                .folder = folder,
                                .program_folder = fs::absolute(subject.file).parent_path()};
    const Result result =
        subject.kind == Case::Kind::Program
            ? minify_program(command, options, lab)
            : minify(read_input(subject.input, {.store = store,
                                                .save_dir = settings.save_dir,
                                                .allow_code = settings.allow_code}),
                     options, lab);
    if (!result.reduced) return nullptr;
    graph = sketch(result.program.graph);
  }
  // The reduced case is for a person to adopt. It must not join the suite by lying under it.
  write_file(folder.parent_path() / kNotCases, "");
  return {{"graph", graph}, {"repro", excerpt(folder / "repro.py")}};
}

}  // namespace

void minify_new_failures(Summary& summary, const SuiteOptions& options, Pool& pool) {
  const double budget = merge_settings(options.flags).budget.value_or(kDefaultSuiteBudget);
  const Stopwatch clock;
  for (std::size_t i = 0; i < summary.groups.size() && clock.seconds() < budget; ++i) {
    FailureGroup& group = summary.groups[i];
    const CaseResult& first = summary.results[group.results[0]];
    const auto folder = options.folder / "minified" / digest(group.signature).substr(0, 8);
    say("minifying " + first.name);
    try {
      const Case subject = read_case(first.file, first.name);
      Settings settings =
          case_settings(subject, {.flags = options.flags, .python = first.python, .required = {}});
      settings.budget = (budget - clock.seconds()) / static_cast<double>(summary.groups.size() - i);
      Lab lab(settings, pool);
      group.details = minify_case(subject, folder, lab);
      if (group.details.is_object()) group.minified = folder;
    } catch (const Interrupted&) {
      throw;
    } catch (const Error& fault) {
      warn(fault.what());
    }
  }
}

}  // namespace fxr
