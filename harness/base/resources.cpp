#include "harness/base/resources.hpp"

#include "harness/base/error.hpp"
#include "harness/base/hash.hpp"
#include "harness/base/text.hpp"

namespace fxr {

std::string_view resource(std::string_view path) {
  for (const auto& entry : all_resources()) {
    if (entry.path == path) return entry.content;
  }
  return {};
}

namespace {

/// A part of it goes on PYTHONPATH, where a colon would end it.
fs::path place_for_workers() {
  if (auto cache = cache_directory(); !contains(cache.native(), ":")) return cache;
  static const TempDir instead;
  if (contains(instead.path().native(), ":"))
    throw Unavailable("Python cannot import from a path with a colon: set FXREDUCE_CACHE_DIR");
  return instead.path();
}

fs::path unpack_workers() {
  constexpr std::string_view kPrefix = "harness/workers/";
  std::string digests;
  for (const auto& entry : all_resources()) digests += digest(entry.content);
  auto root = place_for_workers() / ("workers-" + digest(digests).substr(0, 16));
  for (const auto& entry : all_resources()) {
    if (!entry.path.starts_with(kPrefix)) continue;
    const auto path = root / entry.path.substr(kPrefix.size());
    if (is_file(path)) continue;
    make_directory(path.parent_path());
    write_file(path, entry.content);
  }
  return root;
}

}  // namespace

fs::path unpacked_workers() {
  static const fs::path root = unpack_workers();
  return root;
}

std::string_view version() { return FXREDUCE_VERSION; }

}  // namespace fxr
