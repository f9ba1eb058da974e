#include "cli/workflows/suite/new_failures.hpp"

#include "cli/workflows/suite/details.hpp"
#include "harness/base/error.hpp"
#include "harness/base/hash.hpp"
#include "harness/formats/read.hpp"
#include "minifier/steps/minify.hpp"

namespace fxr {
namespace {

constexpr double kDefaultSuiteBudget = 1200;

/// Returns the details to show, or null if nothing was reduced.
Json minify_case(const Case& subject, const fs::path& folder, Installation& installation) {
  MinifyInput input{.file = subject.input, .check = subject.check};
  if (subject.kind == Case::Kind::Program) {
    input.command = subject.program;
    input.command.insert(input.command.begin(), installation.python());
    input.cwd = fs::absolute(subject.file).parent_path();
  }
  const Result result = minify(input, {.folder = folder}, installation);
  if (result.interrupted) throw Interrupted();
  if (!result.reduced) return nullptr;
  const auto script = folder / "repro.py";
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
  for (std::size_t i = 0; i < summary.groups.size() && clock.seconds() < budget; ++i) {
    FailureGroup& group = summary.groups[i];
    const CaseResult& first = summary.results[group.results[0]];
    const auto inner = folder.path() / "minified" / digest(group.signature).substr(0, 8);
    say("minifying " + first.name);
    try {
      const Case subject = read_case(first.file, first.name);
      Settings settings =
          case_settings(subject, {.flags = options.flags, .python = first.python, .required = {}});
      settings.budget = (budget - clock.seconds()) / static_cast<double>(summary.groups.size() - i);
      settings.workaround_budget = 0;
      Installation installation(settings, pool);
      group.details = minify_case(subject, inner, installation);
      if (group.details.is_object()) group.minified = inner;
    } catch (const Interrupted&) {
      throw;
    } catch (const Error& fault) {
      warn(fault.what());
    }
  }
}

}  // namespace fxr
