#include "minifier/report/folder.hpp"

#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <ostream>

#include "harness/base/error.hpp"
#include "harness/base/hash.hpp"
#include "harness/base/json.hpp"
#include "harness/base/text.hpp"
#include "harness/case/case.hpp"
#include "minifier/report/recognition.hpp"

namespace fxr {
namespace {

/// A line of JSON for each file that was written. It only grows, so a kill cannot make it wrong.
constexpr const char* kManifest = ".fxreduce-files";

std::string mark_of(const fs::path& file) {
  // Only tensors are larger, and nobody edits those in place.
  constexpr std::size_t kMostRead = 16U << 20U;
  return fmt::format("{} {}", fs::file_size(file), digest(read_tail(file, kMostRead)));
}

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

bool is_plain_file(const fs::path& path) { return is_file(path) && !fs::is_symlink(path); }

bool is_under(const std::string& name, const std::string& top) {
  return top.empty() || name == top || name.starts_with(top + "/");
}

}  // namespace

OutputFolder::OutputFolder(fs::path path, const std::vector<std::string>& names,
                           std::vector<fs::path> inputs)
    : path_(std::move(path)), inputs_(std::move(inputs)), was_there_(is_there(path_)) {
  lock();
  try {
    read_manifest();
    for (const auto& name : names) require_free(name);
  } catch (const Error&) {
    if (fs::is_empty(path_ / kManifest)) fs::remove(path_ / kManifest);
    throw;
  }
}

OutputFolder::~OutputFolder() {
  std::error_code ignored;
  const auto present = [&](const auto& entry) { return is_there(path_ / entry.first); };
  if (!inherited_.empty() || std::ranges::none_of(marks_, present))
    fs::remove(path_ / kManifest, ignored);
  if (!was_there_) fs::remove(path_, ignored);
}

void OutputFolder::lock() {
  make_directory(path_);
  const auto file = path_ / kManifest;
  append_file(file, "");
  lock_ = Descriptor(file);
  // Some file systems have no locks, which is no reason to refuse them. A run that has just ended
  // may have removed the file that was opened.
  const bool taken = flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  struct stat status {};
  if (taken || fstat(lock_.get(), &status) != 0 || status.st_nlink == 0)
    throw InputError(path_, "another fxreduce is writing to this folder");
}

void OutputFolder::read_manifest() {
  const auto text = read_file(path_ / kManifest);
  for (const auto line : lines(text)) {
    const Json entry = Json::parse(line, nullptr, false);
    if (entry.is_array() && entry.size() == 2 && entry[0].is_string() && entry[1].is_string() &&
        stays_inside(entry[0].get<std::string>()))
      marks_[entry[0]].insert(entry[1].get<std::string>());
  }
  if (!text.empty() && !text.ends_with('\n')) append_file(path_ / kManifest, "\n");
  if (!marks_.empty()) return;
  inherited_ = files_of_first_release(path_);
  for (const auto& name : inherited_) marks_[name].insert(mark_of(path_ / name));
}

void OutputFolder::note(const std::string& name, const std::string& mark) {
  std::string text;
  for (const auto& old : std::exchange(inherited_, {}))
    text += dump_json(Json::array({old, *marks_.at(old).begin()})) + "\n";
  if (marks_[name].insert(mark).second) text += dump_json(Json::array({name, mark})) + "\n";
  append_file(path_ / kManifest, text);
}

bool OutputFolder::holds(const std::string& name) const {
  if (!is_plain_file(path_ / name)) return false;
  const auto known = marks_.find(name);
  return (known != marks_.end() && known->second.contains(mark_of(path_ / name))) ||
         names_its_format(path_, name);
}

bool OutputFolder::holds_input(const std::string& name) const {
  return std::ranges::any_of(inputs_, [&](const fs::path& input) {
    return is_present(input) && (lies_in(input, path_ / name) ||
                                 (lies_in(path_ / name, input) && !lies_in(path_, input)));
  });
}

void OutputFolder::require_free(const std::string& name) const {
  const auto refuse = [&](const fs::path& file, std::string_view cause) {
    throw InputError(path_ / file, fmt::format("{}; choose another output folder", cause));
  };
  for (auto above = fs::path(name).parent_path(); !above.empty(); above = above.parent_path()) {
    if (is_there(path_ / above) && !is_folder(path_ / above)) refuse(above, "is in the way");
  }
  if (!is_there(path_ / name)) return;
  if (holds_input(name)) refuse(name, "is an input, and would be overwritten");
  if (!holds(name)) {
    refuse(name, marks_.contains(name)
                     ? "has changed since fxreduce wrote it, and would be overwritten"
                     : "was not written by fxreduce, and would be overwritten");
  }
}

void OutputFolder::stream(const std::string& name, const Writer& writer) {
  require_free(name);
  make_directory((path_ / name).parent_path());
  stream_file(path_ / name, writer, [&](const fs::path& fresh) { note(name, mark_of(fresh)); });
}

void OutputFolder::write(const std::string& name, std::string_view content) {
  stream(name, [&](std::ostream& out) { out << content; });
}

void OutputFolder::write_private(const std::string& name, std::string_view content) {
  const mode_t before = umask(S_IRWXG | S_IRWXO);
  const std::shared_ptr<void> restore(nullptr, [before](void*) { umask(before); });
  write(name, content);
}

void OutputFolder::write_repro(const Repro& repro, const fs::path& inside) {
  std::set<std::string> names;
  for (const auto& [name, writer] : repro.data) {
    if (!is_file(path_ / *names.insert(inside / name).first)) stream(inside / name, writer);
  }
  for (const auto& [name, text] : repro.texts) {
    // A module that goes with the script may be the user's own, and lie there already.
    const auto file = path_ / *names.insert(inside / name).first;
    if (!is_file(file) || read_file(file) != text) write(inside / name, text);
  }
  write(inside / "repro.py", repro.script);
  for (const auto& name : std::exchange(beside_repro_[inside], names)) {
    if (!names.contains(name)) remove(name);
  }
}

std::vector<std::string> OutputFolder::our_files(const std::string& under) const {
  std::set<std::string> names;
  for (const auto& entry : marks_) names.insert(entry.first);
  for (const auto& name : self_naming_files(path_)) names.insert(name);
  std::vector<std::string> ours;
  std::ranges::copy_if(names, std::back_inserter(ours), [&](const std::string& name) {
    return is_under(name, under) && holds(name) && !holds_input(name);
  });
  return ours;
}

void OutputFolder::remove_file(const std::string& name) {
  std::error_code not_empty;
  for (fs::path at = name; !at.empty() && !not_empty; at = at.parent_path())
    fs::remove(path_ / at, not_empty);
}

void OutputFolder::remove(const std::string& name) {
  if (!is_there(path_ / name)) return;
  for (const auto& file : our_files(name)) remove_file(file);
}

void OutputFolder::set_aside(const std::set<std::string>& kept) {
  auto names = our_files("");
  std::erase_if(names, [&](const std::string& name) {
    const std::string top = *fs::path(name).begin();
    return kept.contains(top) || top == kEarlierResult || is_suite_file(top);
  });
  // A result that is the input stays whole.
  if (holds_input("repro.py") || (holds("repro.py") && holds_input("scenario.yaml"))) return;
  const fs::path earlier = kEarlierResult;
  const bool worth_keeping =
      std::ranges::count(names, "repro.py") + std::ranges::count(names, "private/repro.py") > 0;
  if (worth_keeping) {
    remove(earlier);
    for (const auto& name : names) require_free(earlier / name);
    write(earlier / kNotCases, "");
  }
  for (const auto& name : names) {
    if (worth_keeping) {
      make_directory((path_ / earlier / name).parent_path());
      note(earlier / name, mark_of(path_ / name));
      fs::rename(path_ / name, path_ / earlier / name);
    }
    remove_file(name);
  }
}

void remove_output(const fs::path& folder) {
  if (!is_folder(folder) ||
      (!is_file(folder / kManifest) && files_of_first_release(folder).empty()))
    return;
  OutputFolder(folder, {}).remove("");
  std::error_code not_empty;
  fs::remove(folder, not_empty);
}

}  // namespace fxr
