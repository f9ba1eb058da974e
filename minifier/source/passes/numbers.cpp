#include "harness/base/text.hpp"
#include "minifier/source/passes/passes.hpp"

namespace fxr {
namespace {

/// Sizes up to this are small enough.
constexpr std::int64_t kSmall = 8;
constexpr std::size_t kFewItems = 4;

/// Another number there would make another check, or other data, and no smaller program.
bool is_no_size(const Syntax& number) {
  const Syntax& statement = number.statement();
  return statement.is("Assert") || statement.calls({"manual_seed", "default_rng", "tensor"}) ||
         is_destructive(number);
}

void propose_shorter_lists(const Parsed& parsed, SourceProposals& proposals) {
  for (const Syntax* list : parsed.find({"List"})) {
    const auto& items = list->children;
    if (items.size() <= kFewItems || list->has_call() || is_destructive(*list)) continue;
    for (const bool front : {true, false}) {
      proposals.push_back(parsed.editing([&items, front](Edit& edit) {
        for (std::size_t at = 0; at < items.size(); ++at) {
          if ((at < items.size() / 2) != front) edit.remove(*items[at]);
        }
      }));
    }
  }
}

}  // namespace

SourceProposals propose_smaller_numbers(const Parsed& parsed) {
  SourceProposals proposals;
  // Nothing checks that a kernel of the user's own stays within a smaller tensor.
  if (parsed.tree.nodes[0].imports("triton") || parsed.tree.mentions({"load_inline", "data_ptr"}))
    return proposals;
  std::map<std::int64_t, std::vector<const Syntax*>, std::greater<>> by_value;
  for (const Syntax* number : parsed.find({"Constant"})) {
    const auto value = to_integer(parsed.text_of(*number));
    if (value && *value > kSmall && !is_no_size(*number)) by_value[*value].push_back(number);
  }
  // Equal numbers change together, since they are mostly sizes that must agree.
  for (const auto& [value, numbers] : by_value) {
    for (const std::int64_t smaller : {2, 16, 128}) {
      if (smaller > value / 2) break;
      proposals.push_back(parsed.editing([numbers = numbers, smaller](Edit& edit) {
        for (const Syntax* number : numbers) edit.replace(*number, std::to_string(smaller));
      }));
    }
  }
  propose_shorter_lists(parsed, proposals);
  return proposals;
}

}  // namespace fxr
