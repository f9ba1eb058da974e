#pragma once

#include <set>
#include <string>
#include <vector>

#include "harness/verdict/verdict.hpp"

/// Tells the words and numbers that say nothing about a user, and makes up such ones.
namespace fxr {

/// What those are that are not slight.
std::vector<std::string> worth_telling(const PrivateParts& parts);

/// The texts that torch's own functions take, such as `mean` and `cuda`.
const std::set<std::string>& option_words();
/// Whether it is one of those, a made-up text, or only letters that stand for dimensions.
bool is_plain_text(const std::string& text);
PrivatePart text_part(const std::string& text);

/// Whether it has one digit, is a power of two or a half, or is not finite.
bool is_plain_number(double value);
PrivatePart number_part(double value);
/// Plain numbers to try in place of `value`, the least like it first. Different values should have
/// different `turn`s, and then mostly stay different.
std::vector<double> plain_numbers_for(double value, bool is_integer, std::size_t turn);

std::string with_words_changed(std::string_view text,
                               const std::function<std::string(std::string)>& change);
/// The words in `text`, by which a message could quote it.
std::set<std::string> words_in(std::string_view text);
/// The verdict on a program as it would be if these words were all alike.
Verdict without_words(Verdict verdict, const std::set<std::string>& words);

}  // namespace fxr
