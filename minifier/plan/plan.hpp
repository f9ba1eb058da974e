#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <variant>

/// Decides what `minify` does with a program, from facts alone. It runs nothing.
namespace fxr::plan {

/// How the program's one real run ended.
enum class RunEnd : std::uint8_t {
  Well,
  Interrupted,    ///< by the user, before it had failed
  CannotRun,      ///< the machine was at fault, or no Python could be followed
  CompilerError,  ///< an exception came out of the compiler, or out of compiled code
  StaleRead,      ///< the error for reading a dead output of a CUDA graph
  Check,          ///< the program raised an exception itself
  HiddenError,    ///< an exit status or a launcher's error, which says only that something failed
  MemoryFault,
  Fatal,  ///< any other signal, a hang, or too much memory
};

/// What the real run has shown.
struct ProgramFacts {
  RunEnd end = RunEnd::Well;
  bool matches = true;    ///< its failure is one that --match and --check-str accept
  bool compiled = true;   ///< it has given the compiler something
  bool is_short = false;  ///< a few more runs of it cost little
  bool is_test = false;   ///< it stands for one test of a run
  bool has_graphs = false;
  bool lost_graphs = false;     ///< some of its bundle could not be saved or read
  bool graph_in_use = false;    ///< one was compiling or running as it failed, or has raised
  bool failed_call = false;     ///< a call of compiled code has a failure that is worth reducing
  bool call_is_end = false;     ///< the first such failure is what the program ended with
  bool has_snapshot = false;    ///< of such a call
  bool raised_failure = false;  ///< a graph has raised such a failure, or may have died of it
  bool lost_call = false;       ///< it failed in a later call of one, whose inputs were not kept
  bool called_again = false;
  bool gave_nan = false;
  bool kept_nan = false;  ///< the inputs of the first call to give a NaN were kept
  bool compared = false;  ///< each call was compared with eager as it ran
  bool seen_wrong = false;
  bool has_symptom = false;  ///< that --for names, or a graph break that --match does
  bool cuda_graphs = false;  ///< it asks for them
  bool replays = false;      ///< and has a GPU to replay them on
};

/// What the user's flags ask for.
struct Request {
  enum class Accuracy : std::uint8_t { Off, Auto, On };

  Accuracy accuracy = Accuracy::Auto;
  bool filters = false;        ///< --match or --check-str
  bool wants_graph = false;    ///< --backend, --after, --device or --test
  bool wants_symptom = false;  ///< --for
  bool has_test = false;
  bool guard_memory = true;
  bool wants_workaround = true;
};

enum class Step : std::uint8_t {
  // These reduce a graph of the real run.
  AnyGraph,
  FailingGraph,
  NanGraph,
  WrongGraph,
  StrayWrite,
  // These start from the call that failed.
  Snapshot,
  SnapshotSource,
  // These run the program confined.
  LaterCall,
  CompareCalls,
  Diagnose,
  Calls,
  Source,
  WholeCalls,
  Symptom,
  StaleReads,
  // These add to what has been found.
  NanOrigin,
  Workaround,
  Fixes,
  // One of these comes last.
  ReportRepro,
  ReportOwnError,
  ReportPass,
  ReportNoMatch,
  ReportCannotRun,
  ReportInterrupted,
};

inline bool is_last(Step step) { return step >= Step::ReportRepro; }

/// The ways in which a step can end.
struct Reduced {
  bool verified = false;
  std::size_t lines = 0;
  /// It is of a graph, and needs torch's private functions or many lines. Source may do better.
  bool is_awkward = false;
};
/// It ran as the real run did, and found nothing.
struct NotReproduced {};
/// It has shown nothing, one way or the other.
struct CannotRun {
  std::string cause;
};
/// The failure comes without the compiler too.
struct OwnError {
  std::string reason;
};
/// The failure is the compiler's, and has no repro yet.
struct Diagnosed {
  std::string stage;
};
/// It has something to add to the result.
struct Noted {};
using StepEnd = std::variant<Reduced, NotReproduced, CannotRun, OwnError, Diagnosed, Noted>;

struct Attempt {
  Step step;
  StepEnd end;
};

struct Decision {
  Step step;
  std::string why;
};

/// No step is chosen twice, and in the end one is chosen that is_last().
Decision next_step(const ProgramFacts& facts, const Request& request,
                   std::span<const Attempt> history);

/// The attempt whose repro is the result: the shortest that was verified, or else the last. Null if
/// none has one.
const Attempt* best_repro(std::span<const Attempt> history);

}  // namespace fxr::plan
