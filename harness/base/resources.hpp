#pragma once

#include <span>
#include <string_view>

#include "harness/base/files.hpp"

namespace fxr {

/// A file of the source tree that is compiled into the executable: workers and shipped configs.
struct Resource {
  std::string_view path;
  std::string_view content;
};

/// Defined by the source that cmake/embed.cmake generates.
std::span<const Resource> all_resources();

/// The content of the resource at `path`, relative to the repository root; "" if there is none.
std::string_view resource(std::string_view path);

/// Writes the workers' sources to the cache, once for each build, and returns their folder.
fs::path unpacked_workers();

std::string_view version();

}  // namespace fxr
