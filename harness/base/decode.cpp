#include "harness/base/decode.hpp"

#include <boost/locale/encoding_utf.hpp>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

/// Not iconv, which loads its converters from the glibc that it was built with.
std::string from_utf16(const std::string& bytes, const std::string& file) {
  const std::size_t high = bytes[0] == '\xFE' ? 0 : 1;
  std::u16string units;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    units += static_cast<char16_t>(static_cast<unsigned char>(bytes[at + high]) * 256U +
                                   static_cast<unsigned char>(bytes[at + 1 - high]));
  }
  auto text = boost::locale::conv::utf_to_utf<char>(units);
  if (bytes.size() % 2 == 0 && boost::locale::conv::utf_to_utf<char16_t>(text) == units)
    return text;
  const auto again = boost::locale::conv::utf_to_utf<char16_t>(text);
  const auto lines = std::count(units.begin(), std::ranges::mismatch(units, again).in1, u'\n');
  throw InputError(file, lines + 1, "not valid UTF-16");
}

}  // namespace

std::string decode_text(std::string bytes, const std::string& file) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    bytes = from_utf16(bytes, file);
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
