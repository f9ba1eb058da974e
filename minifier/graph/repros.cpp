#include "minifier/graph/repros.hpp"

#include "harness/formats/repro.hpp"
#include "harness/graph/allow.hpp"
#include "harness/graph/validate.hpp"
#include "minifier/explain/cures.hpp"

namespace fxr {
namespace {

/// Where `module` lies, if the user gave it as a file. It then goes with the script.
fs::path file_of(const std::string& module, const Settings& settings) {
  for (const fs::path place : settings.import_folders) {
    if (is_file(place / (module + ".py"))) return place / (module + ".py");
  }
  return {};
}

}  // namespace

Repro GraphScripts::write(const Failing<Runnable>& failing) {
  const auto& [runnable, verdict] = failing;
  Installation& installation = task_.installation;
  const ReproNotes notes{
      .summary = without_site(verdict.signature),
      .signal = verdict.signal,
      .time_limit = verdict.outcome == Outcome::Timeout ? rules_.hang_limit : 0,
      .memory_limit = verdict.message == "over the memory limit" ? installation.memory_limit() : 0};
  Repro repro = graph_repro(runnable, notes, installation.store());
  for (const auto& module : runnable.context.imports) {
    if (const auto file = file_of(module, task_.settings); !file.empty())
      repro.texts[file.filename()] = read_file(file);
  }
  return repro;
}

Verdict GraphScripts::run(const Failing<Runnable>& failing) {
  // A script also has to import torch, and may have to build what a trial found built.
  constexpr double kStartSeconds = 120;
  const auto folder = task_.installation.workspace().new_folder("script");
  write_repro(write(failing), folder);
  return scripts_.run(failing.candidate, folder,
                      std::max(rules_.time_limit, rules_.hang_limit) + kStartSeconds);
}

void describe_graph(const Runnable& runnable, const Rules& rules, Task& task) {
  const Context& context = runnable.context;
  Result& result = task.result;
  result.fields = {{"ops_before", result.standing.before.count},
                   {"ops_after", runnable.graph.ops()},
                   {"after", context.level == Level::Aten ? "aot" : "dynamo"},
                   {"guard_memory", context.guard_memory}};
  result.origins.clear();
  for (const auto& node : canonical(runnable.graph).nodes) {
    if (!node.source.empty()) result.origins.emplace_back(node.name, node.source);
  }

  NewCase& fresh = result.as_case = task.case_for_result(Case::Kind::Graph, rules.hang_limit);
  auto& settings = fresh.settings;
  // A script that calls its graph plainly does not say who is to run it.
  if (!context.backend->compiles && context.backend != &eager_backend())
    settings.emplace(settings.begin(), "backend", context.backend->name);
  if (result.standing.verdict.outcome != Outcome::Mismatch)
    settings.emplace(settings.begin(), "accuracy", "off");
  auto imports = context.imports;
  for (auto& module : imports) module += file_of(module, task.settings).empty() ? "" : ".py";
  if (!imports.empty()) settings.emplace_back("import", "[" + join(imports, ", ") + "]");
  Runnable alone = runnable;
  trust_as_needed(alone);
  const auto is_refused = [](const auto& entry) {
    return config_permission(entry.first, entry.second) == Permission::Refused;
  };
  if (!context.kernels.empty() || alone.context.trusted ||
      std::ranges::any_of(context.config, is_refused))
    settings.emplace_back("allow_code", "true");
  fresh.needs_gpu = runnable.graph.uses_device("cuda");
  fresh.needs_vector_isa = std::ranges::count(result.standing.variants, scalar_kernels().name) > 0;
}

}  // namespace fxr
