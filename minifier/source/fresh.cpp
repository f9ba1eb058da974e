#include "minifier/source/fresh.hpp"

#include "harness/base/text.hpp"
#include "harness/trial/program_run.hpp"
#include "harness/trial/script_runner.hpp"
#include "harness/trial/watching.hpp"
#include "harness/verdict/classify.hpp"

namespace fxr {

bool notices_imports(const Tree& script, const std::vector<std::string>& added) {
  const auto is_added = [&](const Syntax& node) {
    // Under any name but torch's own, it may be the same module.
    const bool is_spelt_out = node.dotted().starts_with("torch.");
    return node.is("Attribute") && std::ranges::any_of(added, [&](const std::string& module) {
             return is_spelt_out ? module == node.dotted() : module.ends_with("." + node.name);
           });
  };
  return script.mentions({"environ", "putenv", "modules"}) ||
         std::ranges::any_of(script.nodes, is_added);
}

void FreshRuns::expect() {
  standby_ = confiner_.forking(as_standby({.unset = unset_}, installation_.python()));
  installation_.pool().warm(*standby_, {});
}

std::pair<Verdict, Verdict> FreshRuns::run(const Repro& repro, const Tree& script,
                                           Environment variables, double timeout) {
  Pool& pool = installation_.pool();
  Workspace& workspace = installation_.workspace();
  const auto endings = workspace.new_folder("endings");
  Job job{.launch = {},
          .timeout = timeout,
          .memory = installation_.memory_limit(),
          .folder = workspace.new_folder("script")};
  write_repro(repro, job.folder);
  // Forks share their addresses and hash seed, and a second run is to show what chance changes.
  const bool is_first = !forked_seconds_.contains(repro.script);
  const bool is_forked = (is_first || imports_are_starved_) && standby_ && variables.empty() &&
                         !notices_imports(script, pool.facts(*standby_, "added", {}).at("added"));
  const Json facts = installation_.facts({});
  variables.merge(verifying(endings, facts));
  variables.emplace("FXREDUCE_FOLDER", folder_);
  if (is_forked) {
    variables["FXREDUCE_CONFINED"] = workspace.new_folder("confined");
    job.launch = *standby_;
    job.request = standby_request(variables, facts);
  } else {
    job.launch = confiner_.alone({.command = {installation_.python(), "repro.py"},
                                  .env = watching(variables),
                                  .unset = unset_});
  }
  FinishedJob ended = pool.run(std::move(job));
  if (is_forked) {
    forked_seconds_[repro.script] = ended.seconds;
  } else {
    constexpr double kLongestImports = 30;
    ended.exit = confiner_.unwrap(ended.exit);
    imports_are_starved_ |=
        !is_first && ended.seconds > 2 * forked_seconds_.at(repro.script) + kLongestImports;
  }
  // A repro of a hang ends itself.
  ended.timed_out |= !ended.exit.ok() && contains(ended.log, "Timeout (");
  return {read_program_run(endings, ended).verdict, classify_program(ended)};
}

}  // namespace fxr
