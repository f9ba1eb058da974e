#include "harness/base/text.hpp"
#include "minifier/symptoms/symptom.hpp"

namespace fxr {

const std::vector<Symptom>& symptoms() {
  static const std::vector<Symptom> all{kGraphBreaks, kRecompiles, kSlowCompile};
  return all;
}

const Symptom* find_symptom(std::string_view name) {
  const auto found = std::ranges::find(symptoms(), name, &Symptom::name);
  return found == symptoms().end() ? nullptr : &*found;
}

bool is_telling(const Occurrence& occurrence) {
  return !occurrence.is_open && occurrence.count >= find_symptom(occurrence.symptom)->telling_count;
}

Fix dynamo_setting(const std::vector<std::string>& statements, std::string cost) {
  Amendment change{.what = "set " + join(statements, " and "),
                   .cost = std::move(cost),
                   .files = {},
                   .opening = {"import torch._dynamo.config"}};
  for (const auto& statement : statements)
    change.opening.push_back("torch._dynamo.config." + statement);
  return {std::move(change)};
}

}  // namespace fxr
