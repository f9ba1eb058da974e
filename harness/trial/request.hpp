#pragma once

#include "harness/base/json.hpp"
#include "harness/graph/runnable.hpp"
#include "harness/process/workspace.hpp"

/// What a job can be asked to do. The worker's base/protocol.py is the other side.
namespace fxr {

/// Runs a graph in eager mode, compiles it, runs that, and compares.
struct TrialRequest {
  const Runnable& runnable;
  std::vector<std::string> stop_at{};  ///< phases on entering which it passes
  fs::path lower_to{};
  Environment env{};
  double loop_limit = 0;  ///< as in TrialOptions
};

/// Runs a graph in eager mode, and saves what each node gives in values.jsonl.
struct RecordRequest {
  const Runnable& runnable;
  bool keep_values = false;
  Environment env{};
};

/// Runs a graph in eager mode. If an output holds a NaN, the answer has the position of the `node`
/// that made it, or that first used it if it is `in_input`.
struct NanRequest {
  const Runnable& runnable;
};

/// Builds the libtorch worker. The answer is its path.
struct BuildRequest {
  bool cuda = false;
};

/// A point in a program's run, by the calls of compiled functions.
struct CallPosition {
  std::size_t call = 0;      ///< how many have begun
  bool in_call = false;      ///< the last has not returned
  std::size_t fails_in = 0;  ///< an earlier call, whose error ends the run though it may be caught
};

/// The occurrence at which a run ends with an error, as in an Occurrence.
struct SoughtSymptom {
  std::string symptom;
  std::string reason;
  std::size_t count = 1;
};

/// Runs a program as __main__.
struct SourceRequest {
  enum class Purpose : std::uint8_t {
    Trial,
    Survey,  ///< also writes found.json: which lines ran, or where the compiler stopped
    Lift,    ///< writes found.json: programs that start near the failure. It needs both surveys.
    Values,  ///< the answer is what each expression gave
    Test,    ///< of a workaround: the answer is that of the worker's source/tally.py
    Fingerprint,  ///< the same, with sums of what it has computed
    Measure,      ///< the same, with the figures of the worker's source/measuring.py
    Words,        ///< it runs nothing, and the answer is the words of torch and Python
  };
  /// As `backend`, it switches every compiler off.
  static constexpr const char* kUncompiled = "off";

  Purpose purpose = Purpose::Trial;
  std::string backend{};       ///< a name to torch.compile; empty: as the program says
  bool allows_breaks = false;  ///< fullgraph=True is ignored
  std::map<std::string, Arg> config{};
  Environment env{};
  int seed = 0;
  bool poison = false;  ///< memory that nothing has written holds NaN
  bool on_cpu = false;  ///< tensors that are meant for a GPU are made on the CPU
  std::optional<SoughtSymptom> sought{};
  /// It runs the user's own files, so it needs their libraries and variables.
  bool whole = false;
  std::map<std::string, std::string> patched{};  ///< files, and the copies that stand for them
  bool guard_memory = false;
  double tolerance = 0;  ///< unless it is 0, each call of a graph is compared with eager
  /// Unless it is 0, each compiled call is compared with an uncompiled copy. The answer is that of
  /// the worker's source/whole_calls.py.
  double call_tolerance = 0;
  std::vector<fs::path> surveys{};
  bool minimal = false;  ///< a lift leaves out all that it can, and makes up tensors
  bool is_test = false;  ///< what is lifted is a test, whose checks are written as plain Python
  /// How long the first call of each compiled function takes by the program's clocks.
  std::optional<double> call_seconds{};
  bool other_numbers = false;  ///< compiled functions draw other random numbers than they would
  bool no_draws = false;       ///< it fails if a compiled function draws any
  bool also_backward = false;  ///< at its end, it goes back from the last compiled call's results
  std::optional<CallPosition> stop{};    ///< it passes once it is past this
  std::vector<std::int64_t> real_run{};  ///< as ProgramRun::time
  fs::path script{};
};

Json encode(const SourceRequest& request);
Json encode(const TrialRequest& request);
Json encode(const RecordRequest& request);
Json encode(const NanRequest& request);
Json encode(const BuildRequest& request);

/// `fields`, with those that every request has.
Json request_for(std::string_view job, Json fields, const Environment& env = {},
                 const std::vector<std::string>& stop_at = {});

}  // namespace fxr
