#include "harness/trial/snapshots.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "harness/verdict/classify.hpp"

namespace fxr {
namespace {

CallError error_in(const Json& json, const Frames& stack) {
  JobResult result = decode_job_result(json.at("failure"));
  Frames frames = json.value("in_backward", false) ? Frames{} : stack;
  std::ranges::copy(result.frames.value_or(Frames{}), std::back_inserter(frames));
  result.frames = std::move(frames);
  return {.verdict = classify_source({.exit = {.code = 1}, .result = std::move(result)}),
          .time = json.at("failed_at"),
          .from_compiler = json.at("from_compiler"),
          .in_backward = json.value("in_backward", false),
          .uncaught = json.value("uncaught", false),
          .test = json.at("test")};
}

void add_objects(const Json& json, const fs::path& bundle, Snapshot& snapshot) {
  const auto stored = [&](const std::string& name) {
    if (!stays_inside(name) || !is_file(bundle / name))
      snapshot.damage = fmt::format("the file {} is missing", name);
    return bundle / name;
  };
  stored(json.at("pickle"));
  for (const auto& [path, name] : json.at("sources").items()) {
    if (path.starts_with('/') && stays_inside(path.substr(1)))
      snapshot.sources[path] = stored(name);
  }
  snapshot.state = json.at("state");
  snapshot.imports = json.at("imports");
}

Snapshot read_snapshot(const fs::path& file, const fs::path& bundle) {
  const Json json = parse_json(read_file(file), file);
  Snapshot snapshot{.id = file.stem(),
                    .file = file,
                    .process = json.at("process"),
                    .within = json.value("within", ""),
                    .function = json.at("function"),
                    .time = json.at("time"),
                    .number = json.at("number"),
                    .positional = json.at("positional"),
                    .keywords = json.at("keywords"),
                    .earlier = json.at("earlier"),
                    .stack = json.at("stack"),
                    .grad = json.at("grad"),
                    .cuda = json.at("cuda"),
                    .in_thread = json.at("in_thread"),
                    .fullgraph = json.at("fullgraph"),
                    .is_test = json.value("is_test", false),
                    .damage = json.value("error", "")};
  if (const Json place = json.value("compiled_at", Json()); !place.is_null())
    snapshot.compiled_at = place;
  if (snapshot.damage.empty()) add_objects(json, bundle, snapshot);
  if (json.contains("failure")) snapshot.error = error_in(json, snapshot.stack);
  return snapshot;
}

}  // namespace

Snapshots read_snapshots(const fs::path& bundle, std::vector<std::string>& warnings) {
  Snapshots all;
  for (const auto& file : files_under(fs::absolute(bundle) / "snapshots")) {
    if (file.extension() != ".json") continue;
    try {
      all.push_back(read_snapshot(file, fs::absolute(bundle)));
    } catch (const InputError& fault) {
      warnings.push_back(fmt::format("skipped a snapshot: {}", fault.what()));
    } catch (const Json::exception& fault) {
      warnings.push_back(fmt::format("skipped a snapshot: {}: it is damaged: {}", file.native(),
                                     shorten(fault.what(), 200)));
    }
  }
  std::ranges::stable_sort(all, {}, &Snapshot::time);
  return all;
}

const Snapshot* find_snapshot(const Snapshots& all, const std::string& id) {
  const auto found = std::ranges::find(all, id, &Snapshot::id);
  return found == all.end() ? nullptr : &*found;
}

}  // namespace fxr
