#include "minifier/source/disguise.hpp"

#include "harness/base/text.hpp"
#include "minifier/source/start.hpp"

namespace fxr {

const Json& SourceDisguise::public_words() {
  constexpr double kSeconds = 120;
  if (public_words_.is_null()) {
    const SourceRequest request{.purpose = SourceRequest::Purpose::Words,
                                .backend = SourceRequest::kUncompiled,
                                .on_cpu = true};
    const auto job = jobs_.run({.text = "", .runs_to_end = true}, request, kSeconds);
    if (!job.answer.is_array())
      throw Unavailable("torch's words cannot be listed: " + job.verdict.summary());
    public_words_ = job.answer;
  }
  return public_words_;
}

std::vector<SourceDisguise::Item> SourceDisguise::items_of(const Source& source) {
  if (latest_.first == source.text) return latest_.second;
  const Json found = parser_.private_parts(source.text, public_words());
  std::vector<Item> items;
  for (const std::string name : keeps_names_ ? Json::array() : found.at("names"))
    items.push_back({Item::Kind::Name, name});
  for (const std::string text : found.at("texts")) {
    const bool is_torchs = (text.starts_with("TORCH") || text.starts_with("ATEN_")) &&
                           steers_torch(text) && is_identifier(text);
    if (!is_plain_text(text) && !source.files.contains(text) && !is_torchs)
      items.push_back({Item::Kind::Text, text});
  }
  for (const std::string number : found.at("numbers")) {
    if (!is_plain_number(to_real(number).value_or(0)))
      items.push_back({Item::Kind::Number, number});
  }
  return (latest_ = {source.text, items}).second;
}

PrivateParts SourceDisguise::private_parts(const Source& source) {
  PrivateParts parts;
  for (const auto& [kind, text] : items_of(source)) {
    if (kind == Item::Kind::Name) parts.push_back({"the name " + text});
    if (kind == Item::Kind::Text) parts.push_back(text_part(text));
    if (kind == Item::Kind::Number) parts.push_back(number_part(to_real(text).value_or(0)));
  }
  const TreePtr tree = parser_.parse(source.text);
  for (const auto& module : tree->modules) parts.push_back({"the name of your module " + module});
  for (const auto& file : source.files) {
    if (std::ranges::count(tree->nodes, file.first, &Syntax::value) > 0)
      parts.push_back({"the values in " + file.first});
  }
  return parts;
}

Source SourceDisguise::without(const Source& source, std::span<const Item> items,
                               std::size_t attempt) {
  Json wanted{{"names", Json::array()}, {"texts", Json::array()}, {"numbers", Json::object()}};
  for (const auto& [kind, text] : items) {
    if (kind == Item::Kind::Number) {
      const bool is_integer = std::ranges::all_of(text, is_digit);
      wanted["numbers"][text] =
          plain_numbers_for(to_real(text).value_or(0), is_integer, wanted["numbers"].size())
              .at(attempt);
    } else {
      wanted[kind == Item::Kind::Name ? "names" : "texts"].push_back(text);
    }
  }
  const auto [text, renamed] = parser_.disguised(source.text, public_words(), wanted);
  Source changed = source.with_text(text);
  for (const auto& [old, now] : renamed) {
    changed.old_names[now] = old;
    changed.replaced_words.merge(words_in(old + " " + now));
  }
  for (const std::string old : wanted.at("texts")) changed.replaced_words.merge(words_in(old));
  return changed;
}

Proposals<Source> SourceDisguise::propose(const Source& source) {
  const auto items = std::make_shared<const std::vector<Item>>(items_of(source));
  Proposals<Source> proposals;
  const auto add = [&](std::size_t start, std::size_t count, std::size_t attempt) {
    proposals.push_back({.make = [=, this] {
      return without(source, std::span(*items).subspan(start, count), attempt);
    }});
  };
  const auto is_number = [](const Item& item) { return item.kind == Item::Kind::Number; };
  const auto numbers = static_cast<std::size_t>(std::ranges::count_if(*items, is_number));
  const std::size_t words = items->size() - numbers;
  if (words > 0 && numbers > 0) add(0, items->size(), 0);
  for (const auto& [first, all] : {std::pair(std::size_t{0}, words), std::pair(words, numbers)}) {
    for (std::size_t width = all; width > 0; width = width == 1 ? 0 : (width + 1) / 2) {
      for (std::size_t at = 0; at < all; at += width) {
        for (std::size_t attempt = 0; attempt < (is_number(items->at(first + at)) ? 2 : 1);
             ++attempt)
          add(first + at, std::min(width, all - at), attempt);
      }
    }
  }
  return proposals;
}

}  // namespace fxr
