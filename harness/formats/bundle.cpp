#include "harness/formats/bundle.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <random>
#include <utility>

#include "harness/base/error.hpp"
#include "harness/base/migration.hpp"
#include "harness/base/text.hpp"
#include "harness/formats/runnable_json.hpp"
#include "harness/graph/unsupported.hpp"
#include "harness/graph/validate.hpp"

namespace fxr {
namespace {

constexpr std::string_view kBundleFormat = "fxreduce-bundle";
constexpr int kBundleVersion = 1;
constexpr std::array kBundleFolders{"graphs", "tensors", "activity", "snapshots", "processes"};

Json read_manifest(const fs::path& folder) {
  const auto path = folder / "bundle.json";
  Json manifest = parse_json(read_file(path), path);
  require_format(manifest, kBundleFormat, kBundleVersion, path);
  return manifest;
}

/// A random word that only this user can read. A file's owner says nothing, since whoever unpacks a
/// stranger's archive owns its files. It is empty if there is no place to keep it.
std::string this_user() try {
  const auto state = environment("XDG_STATE_HOME");
  const auto folder =
      (state.empty() ? fs::path(environment("HOME")) / ".local/state" : fs::path(state)) /
      "fxreduce";
  if (!folder.is_absolute()) return "";
  if (!is_file(folder / "user")) {
    make_directory(folder);
    fs::permissions(folder, fs::perms::owner_all);
    std::random_device random;
    const auto word =
        fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
    // Of several processes that get here at once, the first to link its file wins.
    write_file(folder / word, word);
    std::error_code lost;
    fs::create_hard_link(folder / word, folder / "user", lost);
    fs::remove(folder / word);
  }
  return read_file(folder / "user");
} catch (const std::exception&) {
  return "";
}

/// One from before snapshots has only three, and a folder of the user's may stand beside those.
std::span<const char* const> folders_of(const fs::path& folder) {
  const Json manifest = Json::parse(read_file(folder / "bundle.json"), nullptr, false);
  return std::span(kBundleFolders).first(manifest.contains("user") ? kBundleFolders.size() : 3);
}

void write_manifest(const fs::path& folder, Json manifest) {
  manifest.update({{"format", kBundleFormat}, {"version", kBundleVersion}, {"user", this_user()}});
  write_file(folder / "bundle.json", dump_json(manifest, 2));
}

void resolve_data(Graph& graph, const fs::path& folder) {
  for (auto& input : graph.inputs) {
    if (!input.tensor || !input.tensor->storage.blob) continue;
    Storage& storage = input.tensor->storage;
    if (!stays_inside(storage.blob->path))
      throw Malformed(python_string(storage.blob->path) + " lies outside the bundle");
    const auto path = fs::absolute(folder / storage.blob->path);
    if (!is_file(path) || fs::is_symlink(path) || storage.blob->offset != 0 ||
        static_cast<std::int64_t>(fs::file_size(path)) < storage.bytes) {
      throw Malformed(
          fmt::format("the tensor file {} is missing or truncated", storage.blob->path));
    }
    storage.blob->path = path;
  }
  for (auto& body : graph.bodies) resolve_data(body, folder);
}

/// A bundle may come from a stranger, so its settings pass the same allow-list as a script's.
void admit_context(Context& context, const std::string& file, const ReadOptions& options,
                   Loaded& loaded) {
  for (const auto& [key, value] : std::exchange(context.config, {}))
    admit_config(context, key, value, file, options, loaded);
  for (const auto& [name, value] : std::exchange(context.env, {}))
    admit_env(context, name, value, file, options, loaded);
  if (!options.allow_code) context.kernels.clear();
  context.imports.clear();
}

std::optional<Incident> incident_in(const Json& graph, const char* key) {
  if (!graph.contains(key)) return std::nullopt;
  const Json& json = graph.at(key);
  return Incident{json.at("step"), json.at("time")};
}

/// Returns the id of the graph's parent.
std::string read_bundled_graph(const fs::path& path, const fs::path& folder,
                               const ReadOptions& options, Loaded& loaded) {
  const Json json = parse_json(read_file(path), path);
  try {
    if (json.contains("error"))
      throw Malformed("could not be saved: " + json.at("error").get<std::string>());
    Entry entry{.runnable = decode_runnable(json),
                .id = path.stem(),
                .raised = json.value("raised", ""),
                .gave_nan = json.value("gave_nan", false),
                .called_again = json.value("called_again", false),
                .compared = json.value("compared", false),
                .wrong = incident_in(json, "wrong"),
                .nan = incident_in(json, "nan"),
                .snapshot = json.value("snapshot", "")};
    entry.label = fmt::format("{} ({})", entry.id, json.value("label", "graph"));
    if (const std::int64_t call = json.value("raised_in_call", 0);
        call > json.value("saved_call", 1))
      entry.lost_call = call;
    resolve_data(entry.runnable.graph, folder);
    admit_context(entry.runnable.context, path, options, loaded);
    admit_backend(entry.runnable.context, &Backend::name,
                  json.at("context").value("backend", std::string(default_backend().name)), path,
                  loaded);
    if (options.allow_code) trust_as_needed(entry.runnable);
    validate(entry.runnable);
    // A bundle has other graphs of the same program, so one that cannot run is left out.
    if (const auto why = why_unsupported(entry.runnable); !why.empty()) throw Malformed(why);
    for (const auto& note : json.value("warnings", Json::array())) loaded.warn(note);
    auto parent = json.value("parent", "");
    loaded.entries.push_back(std::move(entry));
    return parent;
  } catch (const Malformed& fault) {
    throw InputError(path, fault.what());
  } catch (const Json::exception& fault) {
    throw InputError(path, fmt::format("is not a bundled graph: {}", shorten(fault.what(), 200)));
  }
}

}  // namespace

std::string CommandExit::describe() const {
  if (timed_out) return "hung";
  return signal.empty() ? fmt::format("exited with status {}", exit_code) : "died of " + signal;
}

bool is_bundle(const fs::path& folder) { return is_file(folder / "bundle.json"); }

bool is_in_bundle(const fs::path& folder, const fs::path& name) {
  return contains(read_tail(folder / "bundle.json", 4096), python_string(kBundleFormat)) &&
         (name == "bundle.json" || std::ranges::count(folders_of(folder), *name.begin()) > 0);
}

void require_room_for_bundle(const fs::path& folder) {
  const auto require_absent = [&](const fs::path& path) {
    // A bundle whose files have been set aside leaves its empty folders behind.
    const bool is_empty = fs::is_directory(fs::symlink_status(path)) && fs::is_empty(path);
    if (is_present(path) && !is_empty && !is_in_bundle(folder, path.filename()))
      throw InputError(path, "is in the way of the bundle; choose another output folder");
  };
  if (!is_folder(folder)) require_absent(folder);
  require_absent(folder / "bundle.json");
  for (const auto* name : kBundleFolders) require_absent(folder / name);
}

void remove_bundle(const fs::path& folder) {
  if (!is_in_bundle(folder, "bundle.json")) return;
  for (const auto* name : folders_of(folder)) fs::remove_all(folder / name);
  fs::remove(folder / "bundle.json");
  std::error_code not_empty;
  fs::remove(folder, not_empty);
}

void move_bundle(const fs::path& from, const fs::path& to) {
  require_room_for_bundle(to);
  remove_bundle(to);
  if (!is_present(to)) return fs::rename(from, to);
  fs::rename(from / "bundle.json", to / "bundle.json");
  for (const auto* name : kBundleFolders) fs::rename(from / name, to / name);
  fs::remove(from);
}

bool is_capture_of(const fs::path& folder, const std::vector<std::string>& command,
                   std::optional<double> timeout) {
  if (!is_bundle(folder)) return false;
  const Json manifest = read_manifest(folder);
  const Json ending = manifest.value("ending", Json());
  return ending.is_object() && manifest.value("command", Json()) == Json(command) &&
         (ending.value("timed_out", Json()) != true ||
          ending.value("limit", Json()) == timeout.value_or(0));
}

bool has_graphs(const fs::path& folder) { return !files_under(folder / "graphs").empty(); }

void start_bundle(const fs::path& folder, const std::vector<std::string>& command) {
  require_room_for_bundle(folder);
  remove_bundle(folder);
  make_directory(folder);
  write_manifest(folder, {{"command", command}});
  for (const auto* name : kBundleFolders) make_directory(folder / name);
  // They hold the user's source and data.
  for (const auto* name : {"snapshots", "tensors", "processes"})
    fs::permissions(folder / name, fs::perms::owner_all);
}

void start_record(const fs::path& folder) {
  if (!is_record(folder)) write_manifest(folder, {{"record", true}});
  for (const auto* name : kBundleFolders) make_directory(folder / name);
}

bool is_record(const fs::path& folder) {
  return is_bundle(folder) && read_manifest(folder).value("record", Json()) == true;
}

bool is_own_bundle(const fs::path& folder) {
  struct stat status {};
  const auto user = this_user();
  return !user.empty() && read_manifest(folder).value("user", Json()) == user &&
         stat(folder.c_str(), &status) == 0 && status.st_uid == geteuid();
}

void finish_bundle(const fs::path& folder, const CommandExit& ending) {
  Json manifest = read_manifest(folder);
  manifest["ending"] = {{"exit_code", ending.exit_code},
                        {"signal", ending.signal},
                        {"timed_out", ending.timed_out},
                        {"limit", ending.limit},
                        {"program", ending.program}};
  write_file(folder / "bundle.json", dump_json(manifest, 2));
}

std::vector<Activity> read_activity(const fs::path& folder) {
  std::vector<Activity> all;
  for (const auto& path : files_under(folder / "activity")) {
    try {
      const Json json = parse_json(first_line(read_file(path)), path);
      all.push_back({.process = path.filename(),
                     .open = json.at("open"),
                     .raised = json.at("raised"),
                     .call = json.at("call"),
                     .events = json.at("events"),
                     .compared = json.value("compared", std::int64_t{0}),
                     .gap = json.value("gap", 0.0),
                     .compiling = json.value("compiling", 0) > 0,
                     .in_call = json.value("in_call", 0) > 0,
                     .calls = json.value("calls", 0U),
                     .snapshot = json.value("snapshot", ""),
                     .time = json.value("time", std::int64_t{0})});
    } catch (const std::exception&) {
      // A live process may be rewriting it. Activity only orders the search, so none is needed.
      continue;
    }
  }
  return all;
}

std::multimap<std::string, std::string> graphs_by_snapshot(const fs::path& folder) {
  std::multimap<std::string, std::string> all;
  for (const auto& path : files_under(folder / "graphs")) {
    if (path.extension() != ".json") continue;
    const Json json = Json::parse(read_head(path, kMaxTextBytes), nullptr, false);
    const bool has_one = json.contains("snapshot") && json.at("snapshot").is_string();
    all.emplace(has_one ? json.at("snapshot") : "", path.stem());
  }
  return all;
}

CommandExit read_bundle(const fs::path& folder, const ReadOptions& options, Loaded& loaded,
                        const std::set<std::string>* only) {
  const Json ending = read_manifest(folder).value("ending", Json::object());
  std::map<std::string, std::size_t> index;
  std::map<std::string, std::string> skipped;
  for (const auto& path : files_under(folder / "graphs")) {
    if (path.extension() != ".json" || (only != nullptr && !only->contains(path.stem()))) continue;
    try {
      const auto parent = read_bundled_graph(path, folder, options, loaded);
      if (index.contains(parent)) loaded.entries.back().parent = index[parent];
      index[path.stem()] = loaded.entries.size() - 1;
    } catch (const InputError& fault) {
      loaded.warn(std::string("skipped a graph: ") + fault.what());
      skipped[path.stem()] = fault.what();
    }
  }
  for (const auto& activity : read_activity(folder)) {
    for (const auto* ids : {&activity.open, &activity.raised}) {
      for (const auto& id : *ids) {
        if (skipped.contains(id)) loaded.lost_suspect = skipped[id];
        if (!index.contains(id)) continue;
        Entry& entry = loaded.entries[index[id]];
        entry.suspect = true;
        // A process that dies in a call cannot save its inputs.
        if (ids == &activity.open && activity.call > 1) entry.lost_call = activity.call;
      }
    }
  }
  try {
    return {.exit_code = ending.value("exit_code", 0),
            .signal = ending.value("signal", ""),
            .timed_out = ending.value("timed_out", false),
            .program = migrated_bundle_ending(ending).value("program", Json())};
  } catch (const Json::exception& fault) {
    throw InputError(folder / "bundle.json",
                     fmt::format("its ending is damaged: {}", fault.what()));
  }
}

}  // namespace fxr
