#include "minifier/share/plain.hpp"

#include <fmt/format.h>

#include <cmath>

#include "harness/base/text.hpp"
#include "harness/verdict/classify.hpp"
#include "harness/verdict/signature.hpp"

namespace fxr {
namespace {

constexpr std::string_view kOptionWords =
    "aot_eager aot_eager_decomp_partition eager inductor cudagraphs default reduce-overhead "
    "max-autotune max-autotune-no-cudagraphs cpu cuda cuda:0 meta fake gloo nccl highest high "
    "medium "
    "inf -inf nan none mean sum avg prod amax amin min max batchmean tanh relu gelu floor trunc "
    "constant reflect replicate circular zeros border reflection nearest nearest-exact linear "
    "bilinear bicubic trilinear area same valid left right lower higher midpoint fro nuc forward "
    "backward ortho ij xy reduced complete add multiply float32 float64 int64 bool __main__ "
    "graph_break unimplemented";

/// A byte of a letter outside ASCII is a part of a word too.
bool is_in_word(char c) { return is_word(c) || static_cast<unsigned char>(c) >= 0x80; }

bool has_digits(double value, int count) {
  return to_real(fmt::format("{:.{}e}", value, count - 1)) == value ||
         static_cast<float>(to_real(fmt::format("{:.{}e}", value, count - 1)).value_or(0)) == value;
}

}  // namespace

std::vector<std::string> worth_telling(const PrivateParts& parts) {
  std::vector<std::string> told;
  for (const PrivatePart& part : parts) {
    if (!part.is_slight) told.push_back(part.what);
  }
  return told;
}

const std::set<std::string>& option_words() {
  static const auto kWords = [] {
    const auto all = split(kOptionWords, ' ');
    return std::set<std::string>(all.begin(), all.end());
  }();
  return kWords;
}

bool is_plain_text(const std::string& text) {
  constexpr std::size_t kMostDimensions = 6;
  const bool is_equation = contains(text, "->") || (contains(text, ",") && !contains(text, " "));
  return option_words().contains(text) ||
         std::ranges::all_of(words_in(text), [&](const std::string& word) {
           const bool is_made_up = word.starts_with("text") && to_integer(word.substr(4));
           return is_made_up || word.size() == 1 ||
                  (is_equation && word.size() <= kMostDimensions &&
                   std::ranges::all_of(word, is_letter) &&
                   std::set(word.begin(), word.end()).size() + 1 >= word.size());
         });
}

PrivatePart text_part(const std::string& text) {
  return {"the text \"" + shorten(printable(text), 200) + "\""};
}

bool is_plain_number(double value) {
  constexpr double kLargestHalf = 9.5;
  int exponent = 0;
  return !std::isfinite(value) || has_digits(value, 1) ||
         std::abs(std::frexp(value, &exponent)) == 0.5 ||
         (std::abs(value) <= kLargestHalf && std::floor(2 * value) == 2 * value);
}

PrivatePart number_part(double value) {
  const bool is_single = static_cast<float>(value) == value && std::floor(value) != value;
  return {is_single ? fmt::format("the number {}", static_cast<float>(value))
                    : fmt::format("the number {}", value),
          has_digits(value, 2)};
}

std::vector<double> plain_numbers_for(double value, bool is_integer, std::size_t turn) {
  constexpr std::array kIntegers{5.0, 6.0, 7.0, 9.0, 10.0, 20.0, 30.0, 40.0};
  const double size = std::abs(value);
  const double small =
      is_integer ? kIntegers.at(turn % kIntegers.size()) : 1.5 + static_cast<double>(turn % 9);
  const double near = is_integer ? std::exp2(std::ceil(std::log2(size)))
                                 : to_real(fmt::format("{:.0e}", size)).value_or(1);
  return {std::copysign(small, value), std::copysign(near, value)};
}

std::string with_words_changed(std::string_view text,
                               const std::function<std::string(std::string)>& change) {
  std::string out;
  for (const auto* at = text.begin(); at != text.end();) {
    const auto* end = std::find_if_not(at, text.end(), is_in_word);
    out += end == at ? std::string(1, *end++) : change({at, end});
    at = end;
  }
  return out;
}

std::set<std::string> words_in(std::string_view text) {
  std::set<std::string> words;
  with_words_changed(text, [&](std::string word) { return *words.insert(std::move(word)).first; });
  return words;
}

Verdict without_words(Verdict verdict, const std::set<std::string>& words) {
  if (words.empty() || verdict.outcome != Outcome::Exception) return verdict;
  // A signature keeps no word with a digit in it.
  const auto masked = [&](const std::string& word) { return words.contains(word) ? "0" : word; };
  const bool has_functions = without_functions(verdict.signature) != verdict.signature;
  verdict.message = with_words_changed(verdict.message, masked);
  verdict.exception = masked(verdict.exception);
  verdict.signature = source_signature(verdict);
  if (!has_functions) verdict.signature = without_functions(verdict.signature);
  return verdict;
}

}  // namespace fxr
