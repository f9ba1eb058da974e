#pragma once

#include "minifier/graph/pass.hpp"

namespace fxr {

/// Equal for graphs that differ only in their names and in where their data lies.
std::string graph_key(const Runnable& runnable, TensorStore& store);

/// How a graph's repro is written and run. Tests put a fake in its place.
class GraphRepros {
 public:
  virtual ~GraphRepros() = default;
  virtual Repro write(const Failing<Runnable>& failing) = 0;
  virtual Verdict run(const Failing<Runnable>& failing) = 0;
  virtual void expect(const Runnable& like) = 0;
};

/// A graph that is called once, with one set of inputs.
class GraphSubject : public Subject<Runnable> {
 public:
  /// What the nodes of the best graph give, which is where cuts take their inputs from.
  struct Values {
    Recording recording{};
    bool stale = false;
  };

  GraphSubject(GraphRunner& runner, GraphRepros& repros, TensorStore& store)
      : runner_(runner), repros_(repros), store_(store) {}

  /// Sets the values for a search that is about to start or go on, and returns those before.
  Values use(Values values);
  /// `best`, with its values.
  const State& state_of(const Failing<Runnable>& best);

  std::string key(const Runnable& runnable) override { return graph_key(runnable, store_); }
  Size size(const Runnable& runnable) override { return {runnable.graph.ops(), "op"}; }
  bool is_valid(const Runnable& runnable) override;
  std::vector<Pass<Runnable>> passes() override;
  Runner<Runnable>& runner() override { return runner_; }
  bool is_same_bug(const Runnable& runnable) override { return has_the_cure(runnable); }
  Repro repro(const Failing<Runnable>& failing) override { return repros_.write(failing); }
  Verdict run_repro(const Failing<Runnable>& failing) override { return repros_.run(failing); }
  void expect_repro(const Runnable& like) override { repros_.expect(like); }
  PrivateParts private_parts(const Runnable& runnable) override;
  std::vector<std::string> parts(const Runnable& runnable) override;
  void on_change(std::string_view pass) override;

  /// Whether what cures the user's program cures this graph too.
  std::function<bool(const Runnable&)> has_the_cure = [](const Runnable&) { return true; };

 private:
  GraphRunner& runner_;
  GraphRepros& repros_;
  TensorStore& store_;
  State state_{};
  bool stale_ = false;
};

/// Has one runner give the verdicts, such as a journal, and another the recordings.
class SplitRunner : public Forwarding<Runnable, GraphRunner> {
 public:
  SplitRunner(Runner<Runnable>& judge, GraphRunner& recorder)
      : Forwarding(judge, std::bind_front(&Runner<Runnable>::start, &judge)), recorder_(recorder) {}

  Recorded record(const Runnable& runnable, bool values) override {
    return recorder_.record(runnable, values);
  }

 private:
  GraphRunner& recorder_;
};

}  // namespace fxr
