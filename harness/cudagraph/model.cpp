#include "harness/cudagraph/model.hpp"

#include <set>
#include <utility>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

/// What a variable refers to.
struct Handle {
  std::optional<Lifetime> pooled{};
  bool requires_grad = false;
  std::optional<std::size_t> maker{};  ///< the call at which a backward pass from it starts
};

class Model {
 public:
  Model(const Scenario& scenario, const Plan& plan) : scenario_(scenario), plan_(plan) {
    for (const auto& input : scenario.inputs)
      variables_[input.name] = {.requires_grad =
                                    input.kind == ScenarioInput::Kind::Parameter && scenario.grad};
  }

  std::vector<Prediction> run() {
    std::vector<Prediction> all;
    for (at_ = 0; at_ < plan_.ops.size(); ++at_) {
      now_ = {};
      perform(plan_.ops[at_]);
      now_.generation = std::ssize(starts_);
      all.push_back(now_);
    }
    return all;
  }

 private:
  void perform(const Op& op) {
    const Step& step = op.step;
    switch (step.kind) {
      case Step::Kind::Call:
      case Step::Kind::FillCache: return call(op);
      case Step::Kind::MarkStep: marked_ = counter_moved_ = true; return;
      case Step::Kind::Backward: return backward(step);
      case Step::Kind::Read: return read(variables_.at(step.args[0]).pooled);
      case Step::Kind::Keep: variables_[step.outs[0]] = Handle(variables_.at(step.args[0])); return;
      case Step::Kind::Alias:
      case Step::Kind::Copy: return derive(step);
      case Step::Kind::Drop:
      case Step::Kind::Repeat: return;
    }
  }

  /// A tensor dies when the first generation after its call starts.
  void read(const std::optional<Lifetime>& pooled) {
    now_.reads = true;
    const auto killer = pooled ? std::ranges::upper_bound(starts_, pooled->made) : starts_.end();
    if (killer == starts_.end() || now_.stale) return;
    now_.stale = pooled;
    now_.stale->killed = *killer;
  }

  /// The rule of CUDAGraphTreeManager.can_start_new_generation().
  void run_graph() {
    now_.starts_generation =
        std::exchange(counter_moved_, false) && (marked_ || !backward_pending_);
    if (now_.starts_generation) starts_.push_back(at_);
  }

  void derive(const Step& step) {
    Handle handle = variables_.at(step.args[0]);
    read(handle.pooled);
    if (step.kind == Step::Kind::Copy) handle.pooled.reset();
    if (handle.pooled && handle.pooled->kept != "DLPack") {
      handle.pooled->kept = one_of(step.how, {"dlpack", "cupy"})
                                ? "DLPack"
                                : (one_of(step.how, {"detach", "data"}) ? "detach" : "view");
      handle.pooled->kept_at = at_;
    }
    if (one_of(step.how, {"detach", "data", "dlpack", "cupy"})) handle = {.pooled = handle.pooled};
    variables_[step.outs[0]] = std::move(handle);
  }

  void call(const Op& op) {
    const PlannedGraph& graph = plan_.graphs[op.graph];
    std::vector<Handle> args;
    for (const auto& name : op.step.args) args.push_back(variables_.at(name));
    const bool compiled = op.step.kind == Step::Kind::Call;
    // A graph of nothing but views has no kernel to record, so the trees never see it.
    bool computes = false;
    for (std::size_t i = 0; i < op.step.outs.size(); ++i) computes |= !graph.aliased_argument(i);
    counter_moved_ |= compiled && !marked_;
    if (compiled && computes) run_graph();
    for (const auto& arg : args) read(arg.pooled);
    for (std::size_t i = 0; i < op.step.outs.size(); ++i) {
      Handle out = result(graph, i, args, compiled);
      if (is_cache_variable(op.step.outs[i]) && out.pooled) out.pooled->kept = "cache";
      backward_pending_ |= compiled && computes && out.requires_grad;
      variables_[op.step.outs[i]] = std::move(out);
    }
    for (const auto& arg : args) {
      saved_[at_].push_back(arg.pooled);
      // A compiled call is one node of autograd's graph, so its backward reaches every argument.
      if (arg.maker) earlier_[at_].push_back(*arg.maker);
    }
    if (compiled && computes)
      saved_[at_].emplace_back(Lifetime{.made = at_, .kept = "saved for backward"});
  }

  [[nodiscard]] Handle result(const PlannedGraph& graph, std::size_t output,
                              const std::vector<Handle>& args, bool compiled) const {
    Handle out;
    const auto aliased = graph.aliased_argument(output);
    if (aliased) {
      out.pooled = args[*aliased].pooled;
      if (out.pooled && out.pooled->kept == "reference")
        out.pooled = {
            .made = out.pooled->made, .output = out.pooled->output, .kept = "view", .kept_at = at_};
    } else if (compiled) {
      out.pooled = {.made = at_, .output = output};
    }
    for (const auto argument : graph.differentiated_arguments(output))
      out.requires_grad |= args[argument].requires_grad;
    if (out.requires_grad) out.maker = aliased ? args[*aliased].maker : at_;
    return out;
  }

  /// The calls that a backward pass from `root` goes through.
  std::set<std::size_t> history(const Handle& root) {
    std::set<std::size_t> calls;
    std::vector<std::size_t> open;
    if (root.maker) open.push_back(*root.maker);
    while (!open.empty()) {
      const auto call = open.back();
      open.pop_back();
      if (calls.insert(call).second)
        open.insert(open.end(), earlier_[call].begin(), earlier_[call].end());
    }
    return calls;
  }

  void backward(const Step& step) {
    const Handle& root = variables_.at(step.args[0]);
    if (!root.requires_grad)
      throw InputError(
          scenario_.file, step.line,
          step.args[0] + " has no gradient: that needs `grad: true`, a parameter, and no detach");
    read(root.pooled);
    for (const auto call : history(root)) {
      if (!saved_.contains(call))
        throw InputError(scenario_.file, step.line,
                         "this goes backward a second time through the same call");
      if (plan_.ops[call].step.kind == Step::Kind::Call) {
        run_graph();
        backward_pending_ = false;
      }
      for (const auto& saved : saved_[call]) read(saved);
      saved_.erase(call);
    }
  }

  const Scenario& scenario_;
  const Plan& plan_;
  std::size_t at_ = 0;
  Prediction now_;
  std::map<std::string, Handle> variables_;
  std::map<std::size_t, std::vector<std::optional<Lifetime>>> saved_;
  std::map<std::size_t, std::vector<std::size_t>> earlier_;  ///< the makers of a call's arguments
  std::vector<std::size_t> starts_;
  bool marked_ = false;
  bool counter_moved_ = false;
  bool backward_pending_ = false;
};

}  // namespace

std::vector<Prediction> predict(const Scenario& scenario, const Plan& plan) {
  return Model(scenario, plan).run();
}

}  // namespace fxr
