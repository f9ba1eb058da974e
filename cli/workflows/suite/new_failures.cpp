#include "cli/workflows/suite/new_failures.hpp"

#include "cli/workflows/suite/details.hpp"
#include "harness/base/error.hpp"
#include "harness/base/hash.hpp"
#include "harness/formats/read.hpp"
#include "minifier/batch/progress.hpp"
#include "minifier/steps/minify.hpp"

namespace fxr {
namespace {

constexpr double kDefaultSuiteBudget = 1200;

Result minify_case(const Case& subject, const fs::path& folder, Installation& installation) {
  MinifyInput input{.file = subject.input, .check = subject.check};
  if (subject.kind == Case::Kind::Program) {
    input.command = subject.program;
    input.command.insert(input.command.begin(), installation.python());
    input.cwd = fs::absolute(subject.file).parent_path();
  }
  Result result = minify(input, {.folder = folder}, installation);
  if (result.interrupted) throw Interrupted();
  return result;
}

Json details_of(const Result& result, const fs::path& folder, Installation& installation) {
  const auto script = folder / result.place() / "repro.py";
  Json graph;
  if (result.subject == "graph")
    graph = sketch(read_input(script, {.store = installation.store()}).entries[0].runnable.graph);
  return {{"graph", graph}, {"repro", excerpt(script)}};
}

}  // namespace

void minify_new_failures(Summary& summary, const SuiteOptions& options, OutputFolder& folder,
                         Pool& pool) {
  const double budget = merge_settings(options.flags).budget.value_or(kDefaultSuiteBudget);
  const Stopwatch clock;
  // A reduced case is for a person to adopt. It must not join the suite by lying under it.
  const auto marker = fs::path("minified") / kNotCases;
  if (!is_file(folder.path() / marker)) folder.write(marker, "");
  const auto home = folder.path() / "minified";
  std::vector<BatchFailure> failures;
  for (const FailureGroup& group : summary.groups)
    failures.push_back({.name = summary.results[group.results[0]].name,
                        .folder = digest(group.signature).substr(0, 8),
                        .verdict = {.signature = group.signature}});
  std::size_t begun = 0;
  const auto reduce = [&](std::size_t at, std::size_t width) {
    const CaseResult& first = summary.results[summary.groups[at].results[0]];
    const Case subject = read_case(first.file, first.name);
    Settings settings =
        case_settings(subject, {.flags = options.flags, .python = first.python, .required = {}});
    settings.budget = (budget - clock.seconds()) / static_cast<double>(failures.size() - begun++);
    if (*settings.budget <= 0) throw Unavailable("--budget has run out");
    settings.workaround_budget = 0;
    settings.jobs = static_cast<std::int64_t>(width);
    Installation installation(settings, pool);
    const auto inner = home / failures[at].folder;
    Result result = minify_case(subject, inner, installation);
    if (result.reduced) summary.groups[at].details = details_of(result, inner, installation);
    return result;
  };
  BatchProgress progress(pool, failures.size(), {}, true);
  const auto on_result = [&](std::size_t at, const FailureResult& found) {
    if (!found.bug) remove_output(home / failures[at].folder);
    if (!found.folder.empty()) summary.groups[at].minified = home / found.folder;
    if (found.is == FailureResult::Is::Open) warn(found.reason);
    progress.add(found);
  };
  // A case is a file or a program, and has no snapshot to be confirmed from.
  const auto confirm = [](auto&&...) -> const Bug* { return nullptr; };
  run_batch(failures, {}, Installation(merge_settings(options.flags), pool).width(),
            {reduce, confirm, on_result});
}

}  // namespace fxr
