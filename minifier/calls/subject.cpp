#include "minifier/calls/subject.hpp"

#include "harness/base/error.hpp"
#include "harness/base/hash.hpp"
#include "harness/base/text.hpp"
#include "harness/cudagraph/model.hpp"
#include "harness/cudagraph/program.hpp"
#include "harness/cudagraph/script.hpp"
#include "minifier/share/constants.hpp"
#include "minifier/share/paths.hpp"

namespace fxr {

std::string FindingSubject::key(const Scenario& scenario) {
  const auto& wanted = runner_.wanted();
  return digest(write_scenario(scenario) + (wanted ? verdict_on(*wanted).signature : ""));
}

bool CallsSubject::is_valid(const Scenario& scenario) {
  try {
    return !scenario.steps.empty() && !predict(scenario, make_plan(scenario)).empty();
  } catch (const InputError&) {
    return false;
  }
}

PrivateParts CallsSubject::private_parts(const Scenario& scenario) {
  PrivateParts parts;
  for (const auto& entry : scenario.graphs) {
    for (const PrivatePart& part : private_constants(entry.second)) add_once(parts, part);
  }
  return parts;
}

Repro CallsSubject::repro(const Failing<Scenario>& failing) {
  return {.script = scenario_script(failing.candidate, without_paths(failing.verdict.summary())),
          .texts = {{kScenarioName, write_scenario(failing.candidate)}}};
}

Verdict FindingSubject::run_repro(const Failing<Scenario>& failing) {
  if (find_program(installation_.python()).empty()) return {};
  const auto folder = installation_.workspace().new_folder("script");
  write_repro(repro(failing), folder);
  const std::vector<std::string> command{installation_.python(), folder / "repro.py"};
  const double limit = installation_.timeout();
  if (runtime_ == "model") {
    const CheckedProgram checked = check_program(
        {.words = command, .log = folder / "log", .limit = limit}, installation_.workspace());
    return checked.report.findings.empty() ? Verdict{} : failing.verdict;
  }
  // The script cannot tell how the tensor was kept, only that it was lost.
  const FinishedJob ended =
      installation_.pool().run({.launch = {.command = command}, .timeout = limit});
  const bool lost = contains_any(ended.log, {"has been overwritten", "was silently overwritten"});
  return !ended.exit.ok() && lost ? failing.verdict : Verdict{};
}

std::string ReplaySubject::key(const Scenario& scenario) {
  return digest(scenario_script(scenario, "") + judge_.failure.signature);
}

Verdict ReplaySubject::run_repro(const Failing<Scenario>& failing) {
  auto [verdict, printed] = judge_.run_fresh(repro(failing));
  if (printed.failed()) printed_signature = printed.signature;
  return verdict;
}

std::size_t count_ops(const Scenario& scenario) {
  std::size_t ops = 0;
  for (const auto& entry : scenario.graphs) ops += entry.second.ops();
  return ops;
}

}  // namespace fxr
