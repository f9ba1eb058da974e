#include "harness/base/decode.hpp"

#include <iconv.h>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

std::string from_utf16(std::string bytes, const std::string& file) {
  std::string text(2 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  iconv(converter, &in, &unread, &out, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  if (unread > 0) throw InputError(file, std::ranges::count(text, '\n') + 1, "not valid UTF-16");
  return text;
}

}  // namespace

std::string decode_text(std::string bytes, const std::string& file) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    bytes = from_utf16(std::move(bytes), file);
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  if (const auto zero = bytes.find('\0'); zero != std::string::npos) {
    const auto line = std::ranges::count(std::string_view(bytes).substr(0, zero), '\n') + 1;
    throw InputError(file, line, "this is binary data, not a script or a .pt2 archive");
  }
  bytes = replace_all(replace_all(std::move(bytes), "\r\n", "\n"), "\xC2\xA0", " ");
  std::ranges::replace(bytes, '\r', '\n');
  if (trim(bytes).empty()) throw InputError(file, 1, "the file is empty");
  return bytes;
}

}  // namespace fxr
