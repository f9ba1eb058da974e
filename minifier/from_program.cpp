#include "minifier/from_program.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "harness/trial/capture.hpp"

namespace fxr {
namespace {

struct Captured {
  Ending ending;
  Loaded loaded;
};

Captured capture_and_read(const CaptureOptions& options, Lab& lab) {
  Captured captured{.ending = Capture(options, lab.workspace()).wait(),
                    .loaded = {.format = "bundle"}};
  // These kernels are the user's own, and have just run.
  read_bundle(options.bundle, {.store = lab.workspace().store(), .allow_code = true},
              captured.loaded);
  say(fmt::format("the program {}; {} captured", captured.ending.describe(),
                  plural(captured.loaded.entries.size(), "graph")));
  for (const auto& warning : captured.loaded.warnings) warn(warning);
  return captured;
}

Result nothing_to_reduce(const MinifyOptions& options, std::string why) {
  return {.input = options.input,
          .first = {},
          .seconds = options.clock.seconds(),
          .notes = {std::move(why)}};
}

}  // namespace

Result minify_program(const std::vector<std::string>& command, MinifyOptions options, Lab& lab) {
  const Settings& settings = lab.settings();
  // A hit in the AOTAutograd cache would hide the ATen graphs.
  CaptureOptions capture{.command = command,
                         .bundle = options.folder / "bundle",
                         .timeout = settings.timeout,
                         .env = {{"TORCHINDUCTOR_AUTOGRAD_CACHE", "0"}},
                         .cwd = options.program_folder};
  Captured captured;
  if (options.resume && is_bundle(capture.bundle) && is_file(options.folder / "journal.jsonl")) {
    captured.loaded.format = "bundle";
    captured.ending = read_bundle(
        capture.bundle, {.store = lab.workspace().store(), .allow_code = true}, captured.loaded);
  } else {
    fs::remove(options.folder / "journal.jsonl");
    lab.start_worker({});
    captured = capture_and_read(capture, lab);
  }
  const auto& entries = captured.loaded.entries;
  const auto suspect = std::ranges::find_if(entries, &Entry::suspect);
  const bool failed =
      captured.ending.failed() || suspect != entries.end() || !captured.loaded.lost_suspect.empty();
  const auto give_up = [&](std::string why) {
    if (!settings.keep_bundle) remove_bundle(capture.bundle);
    return nothing_to_reduce(options, std::move(why));
  };
  if (entries.empty()) {
    Result result = give_up("The program gave torch.compile no graph that could be saved.");
    if (const auto& skipped = captured.loaded.warnings; !skipped.empty())
      result.first = result.verdict = {.outcome = Outcome::Unsupported, .message = skipped.back()};
    return result;
  }
  // Whether an overrun kills a process depends on its heap, which capturing cannot help changing.
  options.only_overruns = !failed && !one_of(settings.accuracy, {"on", "strict"});
  if (options.only_overruns) {
    if (settings.guard_memory != "off") {
      if (Result result = minify(captured.loaded, options, lab); result.reduced) return result;
    }
    return give_up("The program did not fail. To look for wrong results, pass --accuracy.");
  }
  options.guard_all = one_of(captured.ending.signal, {"SIGSEGV", "SIGABRT", "SIGBUS"});
  Result result = minify(captured.loaded, options, lab);
  if (!result.reduced && suspect != entries.end() && suspect->failing_call > 1) {
    capture.call = suspect->failing_call;
    say(fmt::format("it failed in call {} of a graph; running it again to save that call's inputs",
                    capture.call));
    result = minify(capture_and_read(capture, lab).loaded, options, lab);
  }
  if (!result.reduced && failed && result.verdict.outcome != Outcome::Unsupported)
    result.notes.push_back(fmt::format("The program {}, but none of its graphs fails alone.",
                                       captured.ending.describe()));
  if (!failed && !result.reduced && !settings.keep_bundle) remove_bundle(capture.bundle);
  return result;
}

}  // namespace fxr
