#include "minifier/share/constants.hpp"

#include <fmt/format.h>

#include <cmath>

namespace fxr {
namespace {

template <typename G, typename Visit>
void each_constant(G& graph, const Visit& visit) {
  walk_graph(graph, visit);
  for (auto& input : graph.inputs) walk(input.scalar, visit);
  for (auto& body : graph.bodies) each_constant(body, visit);
}

}  // namespace

std::optional<PrivatePart> private_part_in(const Arg& arg) {
  // A size or an index is shrunk with its tensors, and says little.
  constexpr double kLargestSize = 9999;
  if (arg.is(Arg::Kind::Text) && !is_plain_text(arg.text)) return text_part(arg.text);
  if (arg.is(Arg::Kind::Float) && !is_plain_number(arg.real)) return number_part(arg.real);
  const auto value = static_cast<double>(arg.integer);
  if (arg.is(Arg::Kind::Int) && std::abs(value) > kLargestSize && !is_plain_number(value))
    return number_part(value);
  return std::nullopt;
}

PrivateParts private_constants(const Graph& graph) {
  PrivateParts parts;
  each_constant(graph, [&](const Arg& arg) {
    if (const auto part = private_part_in(arg)) add_once(parts, *part);
  });
  return parts;
}

void make_plain(Arg& constant, std::size_t turn, std::size_t attempt) {
  if (constant.is(Arg::Kind::Text)) constant.text = fmt::format("text{}", turn + 1);
  if (constant.is(Arg::Kind::Float) && !is_plain_number(constant.real))
    constant.real = plain_numbers_for(constant.real, false, turn).at(attempt);
  const auto value = static_cast<double>(constant.integer);
  if (constant.is(Arg::Kind::Int) && !is_plain_number(value))
    constant.integer = static_cast<std::int64_t>(plain_numbers_for(value, true, turn).at(attempt));
}

std::vector<std::function<void(Graph&)>> plain_constant_edits(const Graph& graph) {
  const auto parts = std::make_shared<const PrivateParts>(private_constants(graph));
  std::vector<std::function<void(Graph&)>> edits;
  const auto add = [&](std::size_t start, std::size_t count, std::size_t attempt) {
    edits.emplace_back([=](Graph& edited) {
      each_constant(edited, [&](Arg& arg) {
        const auto found = std::ranges::find(*parts, private_part_in(arg).value_or(PrivatePart{}));
        const auto at = static_cast<std::size_t>(found - parts->begin());
        if (at >= start && at < start + count) make_plain(arg, at, attempt);
      });
    });
  };
  for (const std::size_t attempt : {0, 1}) {
    if (parts->size() > 1) add(0, parts->size(), attempt);
    for (std::size_t at = 0; at < parts->size(); ++at) add(at, 1, attempt);
  }
  return edits;
}

}  // namespace fxr
