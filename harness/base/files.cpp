#include "harness/base/files.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

std::ifstream open_to_read(const fs::path& path) {
  if (is_folder(path)) throw InputError(path, "is a folder, not a file");
  std::ifstream in(path, std::ios::binary);
  if (!in) throw InputError(path, fmt::format("cannot be read: {}", std::strerror(errno)));
  return in;
}

/// Returns errno, or 0 once all is in the file.
int put(const fs::path& path, const Writer& writer, std::ios::openmode mode) {
  std::ofstream out(path, std::ios::binary | mode);
  if (out) writer(out);
  out.close();
  return out ? 0 : errno;
}

Writer writing(std::string_view content) {
  return [content](std::ostream& out) { out << content; };
}

[[noreturn]] void fail_to_write(const fs::path& path, int error) {
  const auto cause = fmt::format("{}: cannot be written: {}", path.string(), std::strerror(error));
  if (error == ENOSPC || error == EDQUOT || error == EFBIG) throw Unavailable(cause);
  throw InputError(cause);
}

}  // namespace

std::string read_file(const fs::path& path, std::size_t limit) {
  auto in = open_to_read(path);
  std::error_code unknown;
  const auto size = fs::file_size(path, unknown);
  std::string content;
  if (!unknown && size <= limit) content.reserve(size);
  std::array<char, 65536> block{};
  while (content.size() <= limit && (unknown || size <= limit)) {
    in.read(block.data(), block.size());
    if (in.gcount() == 0) return content;
    content.append(block.data(), static_cast<std::size_t>(in.gcount()));
  }
  throw InputError(path, fmt::format("is over the size limit of {} MiB", limit >> 20U));
}

std::string read_range(const fs::path& path, std::int64_t offset, std::int64_t count) {
  auto in = open_to_read(path);
  std::string bytes(static_cast<std::size_t>(count), '\0');
  if (!in.seekg(offset).read(bytes.data(), count)) {
    throw InputError(path, fmt::format("is truncated: it ends before byte {}", offset + count));
  }
  return bytes;
}

std::string read_head(const fs::path& path, std::size_t limit) {
  std::error_code missing;
  const auto size = fs::file_size(path, missing);
  return missing ? "" : read_range(path, 0, static_cast<std::int64_t>(std::min(size, limit)));
}

std::string read_tail(const fs::path& path, std::size_t limit) {
  std::error_code missing;
  const auto size = fs::file_size(path, missing);
  if (missing) return "";
  const auto count = std::min<std::uintmax_t>(size, limit);
  return read_range(path, static_cast<std::int64_t>(size - count),
                    static_cast<std::int64_t>(count));
}

void stream_file(const fs::path& path, const Writer& writer,
                 const std::function<void(const fs::path&)>& before_replacing) {
  const auto partial =
      path.parent_path() / fmt::format(".{}.{}", path.filename().string(), getpid());
  try {
    if (const int error = put(partial, writer, std::ios::trunc)) fail_to_write(path, error);
    if (before_replacing) before_replacing(partial);
    if (std::rename(partial.c_str(), path.c_str()) != 0) fail_to_write(path, errno);
  } catch (...) {
    unlink(partial.c_str());
    throw;
  }
}

void write_file(const fs::path& path, std::string_view content) {
  stream_file(path, writing(content));
}

void rewrite_file(const fs::path& path, std::string_view content) {
  const auto real = fs::canonical(path);
  stream_file(real, writing(content), [&](const fs::path& partial) {
    fs::permissions(partial, fs::status(real).permissions());
  });
}

void append_file(const fs::path& path, std::string_view content) {
  if (const int error = put(path, writing(content), std::ios::app)) fail_to_write(path, error);
}

void make_directory(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) fail_to_write(path, error.value());
}

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

std::vector<fs::path> files_under(const fs::path& root) {
  std::vector<fs::path> found;
  std::error_code ignored;
  for (const auto& entry : fs::recursive_directory_iterator(
           root, fs::directory_options::skip_permission_denied, ignored)) {
    if (is_file(entry.path())) found.push_back(entry.path());
  }
  std::ranges::sort(found);
  return found;
}

bool stays_inside(std::string_view name) {
  const std::string slashed = replace_all(std::string(name), "\\", "/");
  return !name.empty() && slashed[0] != '/' && name.find('\0') == std::string_view::npos &&
         std::ranges::count(split(slashed, '/'), "..") == 0;
}

bool lies_in(const fs::path& path, const fs::path& folder) {
  std::error_code error;
  const auto way = fs::relative(fs::absolute(path), fs::absolute(folder), error);
  return !error && !way.empty() && *way.begin() != "..";
}

std::string environment(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

fs::path cache_directory() {
  if (const auto set = environment("FXREDUCE_CACHE_DIR"); !set.empty()) return fs::absolute(set);
  if (const auto xdg = environment("XDG_CACHE_HOME"); !xdg.empty())
    return fs::absolute(xdg) / "fxreduce";
  if (const auto home = environment("HOME"); access(home.c_str(), W_OK) == 0) {
    return fs::absolute(home) / ".cache/fxreduce";
  }
  throw Unavailable("there is no writable home folder for the cache: set FXREDUCE_CACHE_DIR");
}

fs::path own_executable() { return fs::read_symlink("/proc/self/exe"); }

TempDir::TempDir() {
  std::error_code error;
  const auto parent = fs::temp_directory_path(error);
  std::string name = fs::absolute(error ? "/tmp" : parent) / "fxreduce-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw Unavailable(fmt::format("cannot create {}: {}", name, std::strerror(errno)));
  }
  path_ = name;
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace fxr
