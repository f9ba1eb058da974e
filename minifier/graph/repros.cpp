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
  const bool lost =
      !lost_when_plain_.empty() &&
      lost_when_plain_.contains(graph_key(failing.candidate, task_.installation.store()));
  return in_form(failing, !lost).first;
}

std::pair<Repro, bool> GraphScripts::in_form(const Failing<Runnable>& failing, bool plain) {
  const auto& [runnable, verdict] = failing;
  Installation& installation = task_.installation;
  const ReproNotes notes{
      .summary = without_site(verdict.signature),
      .signal = verdict.signal,
      .message = verdict.message,
      .fair_test = verdict.fair_test,
      .time_limit = verdict.outcome == Outcome::Timeout ? rules_.hang_limit : 0,
      .memory_limit = verdict.message == "over the memory limit" ? installation.memory_limit() : 0};
  auto shortest = plain && task_.settings.reduce
                      ? plain_repro(runnable, notes, installation.store())
                      : std::nullopt;
  Repro repro = shortest ? *shortest : graph_repro(runnable, notes, installation.store());
  const Context& context = runnable.context;
  const bool is_private =
      !shortest || std::ranges::any_of(runnable.graph.nodes, [](const auto& node) {
        return node.target.starts_with("torch.ops.higher_order.");
      });
  // Guard pages and a backend's own helper take as many lines in any script.
  repro.is_awkward = (is_private || code_lines(repro.script) > kShortRepro) &&
                     task_.settings.reduce && !context.guard_memory &&
                     context.backend->helper.empty() && verdict.outcome != Outcome::Timeout &&
                     verdict.outcome != Outcome::Oom;
  for (const auto& module : context.imports) {
    if (const auto file = file_of(module, task_.settings); !file.empty())
      repro.texts[file.filename()] = read_file(file);
  }
  return {std::move(repro), shortest.has_value()};
}

Verdict GraphScripts::run(const Failing<Runnable>& failing) {
  // A script also has to import torch, and may have to build what a trial found built.
  constexpr double kStartSeconds = 120;
  const auto run = [&](const Repro& repro) {
    const auto folder = task_.installation.workspace().new_folder("script");
    write_repro(repro, folder);
    return scripts_.run(failing.candidate, folder,
                        std::max(rules_.time_limit, rules_.hang_limit) + kStartSeconds);
  };
  const auto [repro, is_plain] = in_form(failing, true);
  Verdict verdict = run(repro);
  // Where gmpy2 is installed, it turns SIGFPE into an abort.
  if (is_plain && failing.verdict.signal == "SIGFPE" && verdict.signal == "SIGABRT")
    verdict.signature = "SIGFPE";
  const auto key = graph_key(failing.candidate, task_.installation.store());
  lost_when_plain_.erase(key);
  if (!is_plain || same_failure(failing.verdict, verdict)) return verdict;
  verdict = run(in_form(failing, false).first);
  if (same_failure(failing.verdict, verdict)) lost_when_plain_.insert(key);
  return verdict;
}

void describe_graph(const Runnable& runnable, const Rules& rules, Task& task) {
  const Context& context = runnable.context;
  Result& result = task.draft;
  result.fields = {
      {"ops_before", result.progress.before.count},
      {"ops_after", runnable.graph.ops()},
      {"after", context.level == Level::Aten || context.found_below ? "aot" : "dynamo"},
      {"guard_memory", context.guard_memory}};
  result.origins.clear();
  result.ops.clear();
  for (const auto& node : canonical(runnable.graph).nodes) {
    if (!node.is_getitem()) result.ops.emplace_back(node.op_name());
    if (!node.source.empty()) result.origins.emplace_back(node.name, node.source);
  }

  NewCase& fresh = result.as_case = task.case_for_result(Case::Kind::Graph, rules.hang_limit);
  auto& settings = fresh.settings;
  // A script that calls its graph plainly does not say who is to run it.
  if (!context.backend->compiles && context.backend != &eager_backend())
    settings.emplace(settings.begin(), "backend", context.backend->name);
  if (result.progress.verdict.outcome != Outcome::Mismatch)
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
  fresh.needs_vector_isa = std::ranges::count(result.progress.variants, scalar_kernels().name) > 0;
}

}  // namespace fxr
