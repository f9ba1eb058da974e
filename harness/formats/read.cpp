#include "harness/formats/read.hpp"

#include <fmt/format.h>

#include "harness/base/decode.hpp"
#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/formats/archive/pt2.hpp"
#include "harness/formats/bundle.hpp"
#include "harness/formats/script/paste.hpp"
#include "harness/formats/script/script.hpp"
#include "harness/formats/trace_log.hpp"

namespace fxr {
namespace {

constexpr std::string_view kZipMagic = "PK\x03\x04";

/// The `..._readable.py` that torch writes beside a `..._runnable.py`.
std::string readable_twin(const fs::path& path) {
  const auto twin = path.parent_path() / replace_all(path.filename(), "runnable", "readable");
  return twin != path && is_file(twin) ? decode_text(read_file(twin), twin) : "";
}

std::string read_archive(const fs::path& path, const ReadOptions& options, Loaded& loaded) {
  Entry entry{.runnable = read_pt2(path, options, loaded), .label = path};
  loaded.entries.push_back(std::move(entry));
  return "pt2";
}

/// Returns the name of the format.
std::string read_one_file(const fs::path& path, const ReadOptions& options, Loaded& loaded) {
  if (is_file(path) && fs::file_size(path) >= kZipMagic.size() &&
      read_range(path, 0, kZipMagic.size()) == kZipMagic) {
    return read_archive(path, options, loaded);
  }
  const bool piped = path == "-";
  const std::string name = piped ? "<stdin>" : path.string();
  auto text = read_file(piped ? "/dev/stdin" : path);
  if (text.starts_with(kZipMagic))
    return read_archive(options.store.put(text).path, options, loaded);
  text = without_colours(decode_text(std::move(text), name));
  if (is_trace_log(text)) {
    read_trace_log(text, name, options, loaded);
    return "trace-log";
  }
  // What torch or fxreduce wrote is a graph, however damaged.
  const bool dump = contains_any(text, {"def load_args(", "rand_strided", kReproMarker});
  const auto program = dump ? std::nullopt : pasted_program(text);
  const auto parts = unwrap_paste(std::move(text));
  const auto readable = readable_twin(path);
  std::vector<ScriptText> scripts;
  scripts.reserve(parts.size());
  for (const auto& part : parts) {
    scripts.push_back({.file = name,
                       .folder = path.parent_path(),
                       .text = part.text,
                       .first_line = part.first_line,
                       .readable = readable,
                       .compiles = program.has_value()});
  }
  try {
    return read_scripts(scripts, options, loaded);
  } catch (const InputError&) {
    if (program) throw IsAProgram(name, *program);
    throw;
  }
}

void read_debug_folder(const fs::path& folder, const ReadOptions& options, Loaded& loaded) {
  for (const auto& path : files_under(folder)) {
    const std::string name = path.filename();
    if (!contains(name, "fx_graph_runnable") && !name.starts_with("dedicated_log_torch_trace") &&
        !one_of(name, {"minifier_launcher.py", "repro.py"})) {
      continue;
    }
    try {
      read_one_file(path, options, loaded);
    } catch (const InputError& fault) {
      loaded.warn(std::string("skipped a file: ") + fault.what());
    }
  }
}

}  // namespace

Loaded read_input(const std::string& path, const ReadOptions& options) {
  Loaded loaded;
  if (!is_folder(path)) {
    loaded.format = read_one_file(path, options, loaded);
  } else if (is_bundle(path)) {
    loaded.format = "bundle";
    read_bundle(path, options, loaded);
  } else {
    loaded.format = "debug-folder";
    read_debug_folder(path, options, loaded);
  }
  if (loaded.entries.empty()) {
    throw InputError(path, loaded.warnings.empty()
                               ? "this folder holds no graph: no bundle, fx_graph_runnable.py, "
                                 "minifier_launcher.py or trace log"
                               : "no graph could be read; " + loaded.warnings.back());
  }
  for (auto& entry : loaded.entries) entry.runnable.graph.single_output = false;
  return loaded;
}

void keep_only_graph(std::size_t number, const std::string& path, Loaded& loaded) {
  if (number > loaded.entries.size()) {
    throw InputError(path, fmt::format("has {}, so --graph {} names none",
                                       plural(loaded.entries.size(), "graph"), number));
  }
  if (number == 0) return;
  loaded.entries = {loaded.entries[number - 1]};
  loaded.entries[0].parent.reset();
  loaded.lost_suspect.clear();
}

}  // namespace fxr
