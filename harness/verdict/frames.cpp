#include "harness/verdict/frames.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"

namespace fxr {
namespace {

bool holds_packages(const fs::path& folder) {
  return one_of(folder.filename().native(), {"site-packages", "dist-packages"});
}

bool is_installed(const fs::path& file) {
  for (auto folder = file.parent_path(); folder.has_filename(); folder = folder.parent_path()) {
    const bool is_standard_library = folder.filename().native().starts_with("python3") &&
                                     folder.parent_path().filename().native().starts_with("lib");
    if (holds_packages(folder) || is_standard_library) return true;
  }
  return false;
}

}  // namespace

void to_json(Json& json, const Frame& frame) {
  json = Json::array({frame.file, frame.line, frame.function, frame.code});
}

void from_json(const Json& json, Frame& frame) {
  frame = {json.at(0), json.at(1), json.at(2), json.at(3)};
}

std::string path_in_torch(const fs::path& file) {
  for (auto folder = file.parent_path(); folder.has_filename(); folder = folder.parent_path()) {
    // A user may call a folder `torch` too, and a developer's torch is in no site-packages.
    if (folder.filename() == "torch" &&
        (holds_packages(folder.parent_path()) || is_file(folder / "_dynamo/eval_frame.py")))
      return file.lexically_relative(folder);
  }
  return "";
}

bool is_generated(const fs::path& file) {
  // Wherever Inductor's cache is, a file there is named by its hash, in a folder named by two
  // digits of that.
  constexpr std::size_t kHashLength = 52;
  const std::string name = file.stem();
  return (name.size() == kHashLength && file.parent_path().filename() == name.substr(1, 2)) ||
         (file.native().starts_with('<') && file != "<string>" && file != "<stdin>");
}

bool is_ours(const fs::path& file) {
  return std::ranges::count(file, fs::path("fxreduce_worker")) > 0 ||
         (file.filename() == "worker.py" && is_folder(file.parent_path() / "fxreduce_worker"));
}

bool is_users(const fs::path& file) {
  return !is_installed(file) && !is_generated(file) && !is_ours(file) &&
         path_in_torch(file).empty();
}

bool passes_through(const Frames& frames, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(frames, [&](const Frame& frame) {
    const auto path = path_in_torch(frame.file);
    return std::ranges::any_of(starts, [&](auto start) { return path.starts_with(start); });
  });
}

const Frame* users_frame(const Frames& frames) {
  const auto found = std::find_if(frames.rbegin(), frames.rend(),
                                  [](const Frame& frame) { return is_users(frame.file); });
  return found == frames.rend() ? nullptr : &*found;
}

Frames frames_below_users(const Frames& frames) {
  const Frame* last = users_frame(frames);
  return {frames.begin() + (last == nullptr ? 0 : last - frames.data() + 1), frames.end()};
}

std::string render(const Frames& frames) {
  std::string out;
  for (const Frame& frame : frames) {
    out += fmt::format("  File \"{}\"{}, in {}\n{}", frame.file,
                       frame.line == 0 ? "" : fmt::format(", line {}", frame.line), frame.function,
                       frame.code.empty() ? "" : "    " + frame.code + "\n");
  }
  return out;
}

Frames frames_of_crash(std::string_view log) {
  Frames frames;
  // From Python 3.14 on, a stack of C functions follows.
  log = log.substr(0, log.rfind("Current thread's C stack trace"));
  const auto start = log.rfind("(most recent call first)");
  for (const auto line : lines(start == std::string_view::npos ? "" : log.substr(start))) {
    const auto parts = split(line, '"');
    const auto words = split(parts.back(), ' ');
    if (parts.size() != 3 || words.size() != 5) continue;
    frames.insert(frames.begin(),
                  {std::string(parts[1]), to_integer(words[2]).value_or(0), std::string(words[4])});
  }
  return frames;
}

}  // namespace fxr
