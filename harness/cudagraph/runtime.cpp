#include "harness/cudagraph/runtime.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/cudagraph/model.hpp"
#include "harness/formats/runnable_json.hpp"
#include "harness/trial/request.hpp"
#include "harness/verdict/classify.hpp"

namespace fxr {
namespace {

/// Compares what the model predicts with what a runtime did.
class Judge {
 public:
  Judge(const Scenario& scenario, std::string runtime)
      : scenario_(scenario),
        plan_(make_plan(scenario)),
        predictions_(predict(scenario, plan_)),
        report_(std::move(runtime)) {}

  [[nodiscard]] Json request() const {
    Json request = request_for("scenario", {{"runtime", report_.runtime},
                                            {"grad", scenario_.grad},
                                            {"backend", scenario_.backend->torch_name},
                                            {"inject", scenario_.inject},
                                            {"inputs", Json::array()},
                                            {"graphs", Json::array()},
                                            {"ops", Json::array()}});
    for (const auto& [name, like, kind] : scenario_.inputs) {
      using enum ScenarioInput::Kind;
      if (report_.runtime != "trees" && (!like.is_plain() || kind == Buffer))
        throw Unavailable(
            "the raw runtimes take only float32 inputs and parameters on the GPU, unlike " + name);
      request["inputs"].push_back(
          {{"name", name},
           {"shape", like.shape},
           {"dtype", like.dtype},
           {"below", like.below},
           {"on_cpu", like.on_cpu},
           {"parameter", kind == Parameter},
           {"kind", kind == Fresh ? "fresh" : (kind == Buffer ? "buffer" : "parameter")}});
    }
    for (const auto& graph : plan_.graphs) request["graphs"].push_back(encode(graph.graph));
    for (std::size_t at = 0; at < plan_.ops.size(); ++at) {
      const Op& op = plan_.ops[at];
      Json pooled = Json::array();
      for (std::size_t i = 0; !op.step.graph.empty() && i < op.step.outs.size(); ++i)
        pooled.push_back(!plan_.graphs[op.graph].aliased_argument(i));
      request["ops"].push_back({{"kind", op.step.graph.empty() ? to_string(op.step.kind) : "call"},
                                {"eager", op.step.kind == Step::Kind::FillCache},
                                {"graph", op.graph},
                                {"args", op.step.args},
                                {"outs", op.step.outs},
                                {"how", op.step.how},
                                {"pooled", pooled},
                                {"starts_generation", predictions_[at].starts_generation}});
    }
    return request;
  }

  CheckReport by_model() {
    for (std::size_t at = 0; at < predictions_.size(); ++at)
      judge(at, kNoStaleRead, predictions_[at].stale.has_value());
    report_.notes.emplace_back(
        "This comes from the lifetime model. The runtime's own invariants need a GPU.");
    return std::move(report_);
  }

  CheckReport by_runtime(const Json& all_seen) {
    for (const auto& seen : all_seen) {
      const std::size_t at = seen.at("op");
      if (predictions_.at(at).reads) compare(at, seen);
    }
    if (all_seen.size() < plan_.ops.size()) {
      const Op& last = plan_.ops[all_seen.size() - 1];
      report_.notes.push_back(
          fmt::format("The run ended at {}, in round {}, since that step raised.",
                      place(all_seen.size() - 1), last.round + 1));
    }
    if (!scenario_.inject.empty())
      report_.notes.emplace_back("An injected fault was in force: storages were not invalidated.");
    return std::move(report_);
  }

 private:
  [[nodiscard]] std::string place(std::size_t at) const {
    return fmt::format("{}:{}", scenario_.file, plan_.ops[at].step.line);
  }

  [[nodiscard]] std::optional<std::size_t> producer(const Lifetime& lifetime) const {
    return lifetime.output ? plan_.graphs[plan_.ops[lifetime.made].graph].producer(*lifetime.output)
                           : std::nullopt;
  }

  void compare(std::size_t at, const Json& seen) {
    const auto& stale = predictions_[at].stale;
    const std::string status = seen.at("status");
    const bool wrong = seen.value("wrong", false);
    // An argument can also be overwritten during the call, which shows only in the result.
    const bool overwritten = status == "overwritten" || (stale && wrong);
    ++report_.agreement[fmt::format("{}, {}", stale ? "stale" : "safe",
                                    overwritten ? "overwritten" : status)];
    judge(at, kNoStaleRead, stale.has_value());
    judge(at, "no-silent-overwrite", overwritten);
    if (!stale) judge(at, "no-false-invalidation", status != "intact");
    if (!stale && plan_.ops[at].step.kind == Step::Kind::Call)
      judge(at, "replay-matches-eager", wrong);
    if (seen.value("base_raises", false)) judge(at, "aliases-invalidated", status != "raised");
    const auto node = stale ? producer(*stale) : std::nullopt;
    // With several tensors dead, the error may be about another than the model's first.
    if (node && seen.contains("names") && plan_.ops[at].step.graph.empty() &&
        plan_.ops[at].step.kind != Step::Kind::Backward) {
      judge(at, "error-names-producer", !names_output_of(seen.at("names"), *stale));
    }
  }

  /// Views of one result share a storage and so one message, which may name any of them.
  [[nodiscard]] bool names_output_of(const Json& names, const Lifetime& lifetime) const {
    const PlannedGraph& graph = plan_.graphs[plan_.ops[lifetime.made].graph];
    const auto wanted = graph.base_of(graph.graph.outputs[lifetime.output.value()].text);
    return std::ranges::any_of(names, [&](const Json& name) {
      const auto position =
          static_cast<std::size_t>(to_integer(name.get<std::string>().substr(1)).value_or(-1));
      return position < graph.graph.nodes.size() &&
             graph.base_of(graph.graph.nodes[position].name) == wanted;
    });
  }

  void judge(std::size_t at, const std::string& invariant, bool breached) {
    report_.exercised(invariant);
    if (!breached) return;
    Finding finding{.invariant = invariant,
                    .read_at = place(at),
                    .remedy = "This is a fault of the runtime; report it to PyTorch."};
    const auto moment = [&](std::size_t op, const char* event, const std::string& where) {
      finding.timeline.push_back({predictions_[op].generation, event, where});
    };
    if (const auto& stale = predictions_[at].stale) {
      const auto node = producer(*stale);
      finding.produced_at =
          node ? plan_.graphs[plan_.ops[stale->made].graph].graph.nodes[*node].source
               : place(stale->made);
      finding.kept = stale->kept;
      finding.kept_at = stale->kept_at ? place(*stale->kept_at)
                                       : (stale->kept == "cache" ? finding.produced_at : "");
      finding.killed_at = place(stale->killed);
      moment(stale->made, "made", finding.produced_at);
      if (!finding.kept_at.empty())
        moment(stale->kept_at.value_or(stale->made), "kept", finding.kept_at);
      moment(stale->killed, "killed", finding.killed_at);
    }
    moment(at, "read", finding.read_at);
    std::ranges::stable_sort(finding.timeline, {}, &Moment::generation);
    report_.add(std::move(finding));
  }

  const Scenario& scenario_;
  Plan plan_;
  std::vector<Prediction> predictions_;
  CheckReport report_;
};

}  // namespace

std::string choose_runtime(Installation& installation) {
  const auto& asked = installation.settings().runtime;
  if (asked != "auto") return asked;
  if (!has_gpu_driver()) return "model";
  try {
    return installation.facts(any_gpu_graph()).at("gpus") == 0 ? "model" : "trees";
  } catch (const Unavailable&) {
    return "model";
  }
}

Job scenario_job(const Scenario& scenario, const std::string& runtime, Installation& installation) {
  Json request = Judge(scenario, runtime).request();
  const Runnable like = any_gpu_graph();
  if (installation.facts(like).at("gpus") == 0)
    throw Unavailable(
        fmt::format("the runtime {} needs a GPU, and torch sees none; --runtime model needs none",
                    runtime),
        Need::Gpu);
  Job job{.launch = installation.python_worker(like),
          .request = std::move(request),
          .warm = {"cuda"},
          .timeout = installation.timeout(),
          .memory = installation.memory_limit()};
  installation.place_on_gpu(job, like);
  return job;
}

CheckReport judge_scenario(const Scenario& scenario, const std::string& runtime,
                           const FinishedJob& ended) {
  if (ended.answer().is_array()) return Judge(scenario, runtime).by_runtime(ended.answer());
  const Verdict verdict = classify(ended, false);
  if (verdict.outcome == Outcome::Invalid)
    throw InputError(scenario.file, "the scenario " + verdict.summary());
  throw Unavailable(fmt::format("{}: the runtime could not finish the scenario: {}\n{}",
                                scenario.file, verdict.summary(), last_lines(verdict.stack(), 8)));
}

CheckReport run_scenario(const Scenario& scenario, const std::string& runtime,
                         Installation& installation) {
  if (runtime == "model") return Judge(scenario, runtime).by_model();
  return judge_scenario(scenario, runtime,
                        installation.pool().run(scenario_job(scenario, runtime, installation)));
}

}  // namespace fxr
