#include "harness/formats/helpers.hpp"

#include "harness/base/json.hpp"
#include "harness/base/resources.hpp"

namespace fxr {

std::string Helpers::take_source() {
  // cmake/extract_helpers.py writes this.
  static const Json all = Json::parse(resource("helpers.json"));
  std::string out;
  // A helper calls only those above it.
  for (auto helper = all.rbegin(); helper != all.rend(); ++helper) {
    const std::string name = helper->at("name");
    if (!wanted_.contains(name) || !taken_.insert(name).second) continue;
    for (const auto& used : helper->at("uses")) wanted_.insert(used.get<std::string>());
    out.insert(0, helper->at("source").get<std::string>() + "\n\n");
  }
  return out;
}

}  // namespace fxr
