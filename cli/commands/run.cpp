#include "cli/commands/common.hpp"
#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/trial/installation.hpp"
#include "harness/verdict/classify.hpp"
#include "minifier/graph/culprit.hpp"

namespace fxr {

int run_command(const Arguments& arguments) {
  const Settings settings = merge_settings(arguments.flags);
  Workspace workspace;
  Pool pool(workspace);
  Installation installation(settings, pool);
  const Loaded loaded = load_input(arguments, settings, installation.store());
  print_warnings(loaded);
  const Culprit culprit = find_culprit(loaded, {.settings = settings, .runner = installation});
  const Verdict& verdict = culprit.state.verdict;

  Json json = encode(verdict);
  json.update({{"graph", loaded.entries[culprit.entry].label},
               {"ops", culprit.state.runnable.graph.ops()},
               {"matched", culprit.found()}});
  auto text = std::string(to_string(verdict.outcome)) + ": " +
              (verdict.outcome == Outcome::Pass ? verdict.message : verdict.summary());
  if (verdict.outcome == Outcome::Pass && verdict.message.empty()) text = "pass";
  if (verdict.failed())
    text += "\nsignature: " + verdict.signature + "\n  " + last_lines(verdict.stack(), 12);
  if (verdict.failed() && !culprit.found())
    text += "\nThis is not the failure that --match or --check-str asks for.";
  print_result(arguments, json, text);
  if (verdict.outcome == Outcome::Unsupported) return kUnavailable;
  return culprit.found() || verdict.outcome == Outcome::Invalid ? kFound : kDone;
}

}  // namespace fxr
