#include "harness/cudagraph/program.hpp"

#include <fmt/format.h>

#include <csignal>

#include "harness/base/error.hpp"
#include "harness/base/resources.hpp"
#include "harness/cudagraph/replays.hpp"
#include "harness/cudagraph/trace.hpp"
#include "harness/formats/bundle.hpp"
#include "harness/process/cooperation.hpp"

namespace fxr {

CheckedProgram judge_traces(const fs::path& folder) {
  CheckedProgram checked{.report = CheckReport("model")};
  for (const auto* name : {kCapturedMemoryAlive, kSharedPoolOrder})
    checked.report.invariants[name] = "not run";
  bool on_gpu = false;
  bool modelled = false;
  bool replayed = false;
  for (const auto& path : files_under(folder)) {
    const Trace trace = read_trace(path);
    on_gpu |= trace.on_gpu;
    modelled |= !trace.calls.empty();
    judge_trace(trace, checked.report);
    replayed |= judge_replays(path, checked.report);
    const auto stale = std::ranges::find_if(
        trace.uses, [](const TracedUse& use) { return use.killed.has_value(); });
    if (checked.scenario.empty() && stale != trace.uses.end())
      checked.scenario = scenario_for(trace, *stale);
  }
  auto& notes = checked.report.notes;
  if (!checked.report.checked_anything()) notes.emplace_back(kNothingChecked);
  if (replayed) notes.emplace_back("Graphs made by hand were captured and replayed as they are.");
  if (modelled) {
    notes.emplace_back(on_gpu ? "This comes from the lifetime model, applied to the graphs that "
                                "torch would have recorded on this GPU."
                              : "This comes from the lifetime model: on a CPU, functions that ask "
                                "for CUDA graphs are treated as if they had them.");
  }
  return checked;
}

CheckedProgram check_program(const Command& command, Workspace& workspace) {
  const auto folder = workspace.new_folder("check");
  // A hit in the AOTAutograd cache would hide which graphs asked for CUDA graphs.
  // The hooks build a library of their own, beside the workers.
  WatchedCommand process(command,
                         {{"FXREDUCE_CHECK", folder}, {"TORCHINDUCTOR_AUTOGRAD_CACHE", "0"}},
                         {unpacked_workers().parent_path()}, workspace);
  while (!process.poll() && (process.was_interrupted() || !process.is_overdue())) pause_briefly();
  if (is_file(folder / "unsupported")) throw Unavailable(read_file(folder / "unsupported"));

  CheckedProgram checked = judge_traces(folder);
  checked.exit = process.poll().value_or(Exit{.signal = SIGKILL});
  if (!checked.exit.ok()) {
    checked.report.notes.push_back(fmt::format(
        "The program {}, so what it would have done later was not checked.",
        CommandExit{.exit_code = checked.exit.code,
                    .signal = checked.exit.signal == 0 ? "" : signal_name(checked.exit.signal),
                    .timed_out = !process.poll()}
            .describe()));
  }
  return checked;
}

}  // namespace fxr
