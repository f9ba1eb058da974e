#pragma once

#include <span>

#include "harness/base/files.hpp"
#include "harness/base/json.hpp"

namespace fxr {

/// One call on a Python stack.
struct Frame {
  std::string file;
  std::int64_t line = 0;
  std::string function;
  std::string code{};

  bool operator==(const Frame&) const = default;
};

/// Outermost first.
using Frames = std::vector<Frame>;

void to_json(Json& json, const Frame& frame);
void from_json(const Json& json, Frame& frame);

/// `_dynamo/utils.py` for that file of the torch package; "" for a file that is not torch's.
std::string path_in_torch(const fs::path& file);
/// Whether a compiler wrote the file.
bool is_generated(const fs::path& file);
/// Whether it is part of fxreduce's worker.
bool is_ours(const fs::path& file);
/// Whether it is none of those, and belongs to no installed package.
bool is_users(const fs::path& file);

/// Whether one of the frames is in a file of torch whose path there starts in one of these ways.
bool passes_through(const Frames& frames, std::initializer_list<std::string_view> starts);
/// The innermost that is the user's own, or null.
const Frame* users_frame(const Frames& frames);
/// Those that were called from that one, or all if there is none.
Frames frames_below_users(const Frames& frames);

/// As Python prints a traceback.
std::string render(const Frames& frames);
/// The stack that Python's faulthandler printed last in `log`.
Frames frames_of_crash(std::string_view log);

}  // namespace fxr
