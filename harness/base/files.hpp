#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace fxr {

namespace fs = std::filesystem;

/// The most text that any reader takes from one file.
inline constexpr std::size_t kMaxTextBytes = std::size_t{256} << 20U;

/// The whole file. Throws InputError if it is missing, unreadable or over `limit`.
std::string read_file(const fs::path& path, std::size_t limit = kMaxTextBytes);
/// Exactly `count` bytes from `offset`. Throws InputError if the file is shorter.
std::string read_range(const fs::path& path, std::int64_t offset, std::int64_t count);
/// The first `limit` bytes, or "" for a missing file.
std::string read_head(const fs::path& path, std::size_t limit);
/// The last `limit` bytes, or "" for a missing file.
std::string read_tail(const fs::path& path, std::size_t limit);

/// Replaces `path` in one step: a reader, or a crash, sees the old content or the new.
void write_file(const fs::path& path, std::string_view content);
/// Writes a file's content piece by piece, so that it is never in memory whole.
using Writer = std::function<void(std::ostream&)>;
/// As write_file(). `before_replacing` is given the complete new file, under its temporary name.
void stream_file(const fs::path& path, const Writer& writer,
                 const std::function<void(const fs::path&)>& before_replacing = {});
/// As write_file(), for a user's file: it follows a symbolic link, and keeps the mode.
void rewrite_file(const fs::path& path, std::string_view content);
void append_file(const fs::path& path, std::string_view content);
/// Creates `path` and its parents. Throws InputError if that cannot be done.
void make_directory(const fs::path& path);

/// These three are false for a path that cannot be examined, such as one that is too long.
bool is_present(const fs::path& path);
bool is_file(const fs::path& path);
bool is_folder(const fs::path& path);
/// Every regular file under `root`, sorted.
std::vector<fs::path> files_under(const fs::path& root);
/// Whether `name` is relative and never leaves the folder it is resolved in.
bool stays_inside(std::string_view name);

/// Whether `path` is `folder` or lies under it, once symbolic links are followed.
bool lies_in(const fs::path& path, const fs::path& folder);

/// The variable's value, or "" if it is unset.
std::string environment(const std::string& name);
/// Where unpacked worker sources and built workers are kept between runs.
fs::path cache_directory();
fs::path own_executable();

/// A new private folder in the temporary directory, removed with this object.
class TempDir {
 public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace fxr
