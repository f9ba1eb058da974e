#include "minifier/share/paths.hpp"

#include "harness/base/files.hpp"
#include "harness/base/text.hpp"
#include "harness/verdict/frames.hpp"

namespace fxr {
namespace {

/// Where the path that starts at `start` ends. A space belongs to it if what follows exists.
std::size_t path_end(std::string_view text, std::size_t start) {
  const auto stop = std::min(text.find_first_of("\n\"'`:,;()<>[]|", start), text.size());
  auto end = std::min(text.find(' ', start), stop);
  const bool quoted = start > 0 && stop < text.size() && contains("\"'", text.substr(stop, 1)) &&
                      text[stop] == text[start - 1];
  for (auto longer = end; longer < stop;) {
    longer = std::min(text.find(' ', longer + 1), stop);
    if (quoted || is_present(text.substr(start, longer - start))) end = longer;
  }
  return end;
}

std::string public_part(std::string_view path) {
  if (const auto inside = path_in_torch(path); !inside.empty()) return "torch/" + inside;
  for (const std::string_view root : {"/site-packages/", "/dist-packages/", "/lib/python3"}) {
    if (const auto at = path.rfind(root); at != std::string_view::npos)
      return std::string(path.substr(path.find('/', at + root.size() - 1) + 1));
  }
  // A folder's own name may be the user's too.
  const auto name = path.substr(path.rfind('/') + 1);
  return contains(name, ".") && !is_folder(path) ? std::string(name) : "...";
}

}  // namespace

std::string without_paths(std::string_view text) {
  std::string out;
  for (std::size_t at = 0; at < text.size();) {
    // Compilers take a path right after a flag, as in -I/usr/include.
    const bool after_flag =
        at >= 2 && text[at - 2] == '-' && contains("IL", text.substr(at - 1, 1));
    const bool may_start =
        at == 0 || after_flag || contains(" \t\n\"'`=(,[<", text.substr(at - 1, 1));
    const auto path = text[at] == '/' && may_start ? text.substr(at, path_end(text, at) - at) : "";
    // One slash may be a division.
    if (path.size() < 3 || path[1] == '/' || path[1] == ' ' || !contains(path.substr(1), "/")) {
      out += text[at++];
    } else {
      out += public_part(path);
      at += path.size();
    }
  }
  return out;
}

}  // namespace fxr
