#include "harness/trial/occurrences.hpp"

#include <set>

namespace fxr {

Frame Occurrence::place() const {
  for (const Frames* frames : {&stack, &callers}) {
    if (const Frame* own = users_frame(*frames)) return *own;
  }
  return stack.back();
}

const Frame& Occurrence::outside_torch() const {
  const auto found = std::find_if(stack.rbegin(), stack.rend(), [](const Frame& frame) {
    return path_in_torch(frame.file).empty();
  });
  return found == stack.rend() ? stack.back() : *found;
}

void from_json(const Json& json, Occurrence& occurrence) {
  const auto number = [&](const char* key) {
    const Json value = json.value(key, Json());
    return value.is_null() ? std::nullopt : std::optional(value.get<std::size_t>());
  };
  occurrence = {.symptom = json.at("symptom"),
                .reason = json.at("reason"),
                .message = json.at("message"),
                .stack = json.at("stack"),
                .callers = json.at("callers"),
                .count = json.at("count"),
                .seconds = json.at("seconds"),
                .falls_back = json.at("falls_back"),
                .is_open = json.value("is_open", false),
                .snapshot = json.value("snapshot", ""),
                .call = json.value("call", 0U),
                .variable = json.value("variable", ""),
                .position = number("position"),
                .dimension = number("dimension"),
                .is_number = json.value("is_number", false),
                .allowance = json.value("allowance", std::pair(0.0, 0.0)),
                .under_inductor = json.value("under_inductor", false)};
  if (occurrence.stack.empty()) occurrence.stack.emplace_back();
}

std::vector<Occurrence> read_occurrences(const fs::path& bundle) {
  std::vector<Occurrence> all;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(bundle / "graphs", ignored)) {
    if (entry.path().extension() != ".symptoms") continue;
    try {
      for (const Json& one : Json::parse(read_head(entry.path(), kMaxTextBytes)))
        all.push_back(one);
    } catch (const Json::exception&) {
      continue;  // A damaged list says nothing about a failure, which must still be reduced.
    }
  }
  std::ranges::sort(all, std::greater{},
                    [](const Occurrence& one) { return std::tie(one.seconds, one.snapshot); });
  std::set<std::tuple<std::string, std::int64_t, std::string, std::string>> seen;
  std::erase_if(all, [&](const Occurrence& one) {
    const Frame& last = one.stack.back();
    return !seen.emplace(last.file, last.line, one.reason, one.variable).second;
  });
  return all;
}

}  // namespace fxr
