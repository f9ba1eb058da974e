#include "harness/formats/script/outline.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "harness/formats/script/layers.hpp"
#include "harness/formats/script/literal.hpp"

namespace fxr {
namespace {

constexpr int kMaxModuleDepth = 16;
constexpr std::size_t kMaxBodies = 4096;

/// The name that a `class` or `def` line introduces, or "". Logs put text before `class`.
std::string declared_name(std::string_view text, std::string_view keyword) {
  const auto at = keyword == "class " && text.ends_with("nn.Module):") ? text.find(keyword) : 0;
  if (at == std::string_view::npos || !text.substr(at).starts_with(keyword)) return "";
  text.remove_prefix(at + keyword.size());
  return std::string(trim(text.substr(0, text.find_first_of("(:"))));
}

Module outline_module(Lines all, std::size_t header, int depth) {
  Module module{.name = declared_name(all[header].text, "class "), .header = header};
  const auto end = header + 1 + block_under(all, header).size();
  for (std::size_t i = header + 1; i < end; i += 1 + block_under(all, i).size()) {
    const auto function = declared_name(all[i].text, "def ");
    if (function == "__init__") module.init = i;
    if (function == "forward") module.forward = i;
    // One level more is outlined, so that the reader finds it and names the limit.
    if (depth <= kMaxModuleDepth && !declared_name(all[i].text, "class ").empty()) {
      module.nested.push_back(outline_module(all, i, depth + 1));
    }
  }
  return module;
}

const Module* find_module(const std::vector<Module>& modules, std::string_view name) {
  const auto found = std::ranges::find(modules, name, &Module::name);
  return found == modules.end() || !found->forward ? nullptr : &*found;
}

class ModuleReader {
 public:
  ModuleReader(const Outline* readable, Reading& reading)
      : readable_(readable), reading_(reading) {}

  /// `twin` is the same module in the readable file.
  Graph read(const Outline& outline, const Module& module, const Module* twin, int depth) {
    if (depth > kMaxModuleDepth || ++visited_ > kMaxBodies) {
      throw InputError(reading_.file, outline.lines[module.header].number,
                       fmt::format("sub-graphs are over the limit of {} levels or {} in all",
                                   kMaxModuleDepth, kMaxBodies));
    }
    Surroundings surroundings;
    for (const auto& nested : module.nested) {
      if (nested.forward)
        surroundings.bodies["self." + nested.name] = add_body(outline, nested, nullptr, depth);
    }
    for (const Line& line : module.init ? block_under(outline.lines, *module.init) : Lines{}) {
      at_line(reading_.file, line,
              [&] { read_attribute(outline, line, twin, depth, surroundings); });
    }
    add_unsaved_constants(outline, module, surroundings);
    return read_function(outline.lines, module.forward.value(), surroundings, reading_);
  }

  std::vector<Graph> take_bodies() { return std::move(bodies_); }

 private:
  std::string add_body(const Outline& outline, const Module& module, const Module* twin,
                       int depth) {
    Graph body = read(outline, module, twin, depth + 1);
    body.name = namer_.unique(is_identifier(module.name) ? module.name : "body");
    bodies_.push_back(std::move(body));
    return bodies_.back().name;
  }

  void read_attribute(const Outline& outline, const Line& line, const Module* twin, int depth,
                      Surroundings& surroundings) {
    if (line.text.starts_with("self.register_buffer(") ||
        line.text.starts_with("self.register_parameter(")) {
      const Expr call = reading_.definitions.resolved(parse_expression(line.text));
      surroundings.constants["self." + text_literal(call.required(0, "name"))] =
          held(call.required(1, "tensor"));
      return;
    }
    const auto equals = line.text.find('=');
    if (!line.text.starts_with("self.") || equals == std::string_view::npos) return;
    const std::string attribute(trim(line.text.substr(0, equals)));
    const auto value = trim(line.text.substr(equals + 1));
    const auto name = attribute.substr(5);
    const auto type = value.substr(0, value.find('('));
    const Module* printed = twin == nullptr ? nullptr : find_module(twin->nested, name);
    if (const Module* defined = outline.find(type)) {
      surroundings.bodies[attribute] = add_body(outline, *defined, printed, depth);
    } else if (printed != nullptr) {
      surroundings.bodies[attribute] = add_body(*readable_, *printed, nullptr, depth);
    } else if (is_identifier(name) && one_of(type, {"<lambda>", "GraphModule"})) {
      surroundings.bodies[attribute] = namer_.unique(name);
      reading_.loaded.warn(
          fmt::format("{}: the body of the sub-graph {} is missing", reading_.place(line), name));
    } else {
      read_value(attribute, value, depth, surroundings);
    }
  }

  /// A tensor, a plain constant or a layer.
  void read_value(const std::string& attribute, std::string_view text, int depth,
                  Surroundings& surroundings) {
    const auto type = split(text.substr(0, text.find('(')), '.').back();
    const bool is_class = contains(text, "(") && !type.empty() && type[0] >= 'A' && type[0] <= 'Z';
    if (!is_class || one_of(type, {"Parameter", "Size"})) {
      try {
        surroundings.constants[attribute] =
            held(reading_.definitions.resolved(parse_expression(text)));
      } catch (const Malformed&) {
        // Only what torch builds is sure to matter. Any other name is missed where it is used.
        if (text.starts_with("torch.") || type == "Parameter") throw;
        surroundings.layers[attribute] = std::nullopt;
      }
      return;
    }
    auto& calls = surroundings.layers[attribute] = std::nullopt;
    std::optional<Expr> built;
    try {
      built = reading_.definitions.resolved(parse_expression(text));
    } catch (const Malformed&) {
      // The repr of a module that has children is not Python.
      return;
    }
    auto layer = read_layer(attribute, *built, reading_);
    if (!layer) return;
    calls = std::move(layer->calls);
    for (auto& [key, weight] : layer->weights) {
      // Nothing passes a sub-graph its weights.
      if (depth > 0) weight.role = Input::Role::Constant;
      surroundings.constants[key] = std::move(weight);
    }
  }

  Input held(const Expr& expr) {
    Input input = evaluate_input(expr, {}, reading_);
    if (input.tensor) reading_.placement.apply_to_held(*input.tensor, reading_.options.store);
    return input;
  }

  Statement first_statement(const Line& line) {
    auto statements = at_line(reading_.file, line, [&] { return parse_statements(line.text); });
    return statements.empty() ? Statement{} : std::move(statements[0]);
  }

  /// The readable form holds no constants, only their annotations: `c: "f32[3]" = self.c`.
  void add_unsaved_constants(const Outline& outline, const Module& module,
                             Surroundings& surroundings) {
    const Lines block = block_under(outline.lines, module.forward.value());
    for (const Line& line : block) {
      if (!contains(line.text, "self.") && !contains(line.text, "(self,")) continue;
      const Statement statement = first_statement(line);
      const auto& attribute = statement.value.text;
      if (!statement.value.is(Expr::Kind::Name) || !attribute.starts_with("self.") ||
          surroundings.constants.contains(attribute) || surroundings.bodies.contains(attribute) ||
          surroundings.layers.contains(attribute))
        continue;
      // Where the constant has no annotation, the copy that comes right after it has.
      const bool copied = statement.annotation.empty() && &line != &block.back() &&
                          contains((&line + 1)->text, "lift_fresh_copy");
      Parameter described{attribute,
                          copied ? first_statement(*(&line + 1)).annotation : statement.annotation};
      if (!contains(described.annotation, "[")) {
        reading_.loaded.warn(fmt::format("{}: nothing describes {}; taken as a float32 scalar",
                                         reading_.place(line), shorten(attribute, 60)));
        described.annotation = "f32[]";
      }
      surroundings.constants[attribute] =
          at_line(reading_.file, line, [&] { return annotated_input(described, reading_); });
    }
  }

  const Outline* readable_;
  Reading& reading_;
  std::vector<Graph> bodies_;
  Namer namer_;
  std::size_t visited_ = 0;
};

}  // namespace

Outline::Outline(Lines all) : lines(all) {
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto function = declared_name(all[i].text, "def ");
    if (!function.empty()) {
      functions.try_emplace(function, i);
    } else if (!declared_name(all[i].text, "class ").empty()) {
      modules.push_back(outline_module(all, i, 0));
      if (modules.back().forward) by_name_.try_emplace(modules.back().name, modules.size() - 1);
    } else {
      statements.push_back(i);
      continue;
    }
    i += block_under(all, i).size();
  }
}

const Module* Outline::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : &modules[found->second];
}

const Module* Outline::root() const {
  if (const Module* repro = find("Repro")) return repro;
  const auto found = std::ranges::find_if(
      modules, [](const Module& module) { return module.forward.has_value(); });
  return found == modules.end() ? nullptr : &*found;
}

Graph read_root_module(const Outline& outline, const Outline* readable, Reading& reading) {
  ModuleReader reader(readable, reading);
  Graph graph =
      reader.read(outline, *outline.root(), readable == nullptr ? nullptr : readable->root(), 0);
  graph.bodies = reader.take_bodies();
  return graph;
}

Graph read_root_function(const Outline& outline, const Variables& constants, Reading& reading) {
  Surroundings surroundings{.constants = constants, .bodies = {}};
  std::vector<Graph> bodies;
  while (outline.functions.contains("body" + std::to_string(bodies.size()))) {
    const auto name = "body" + std::to_string(bodies.size());
    bodies.push_back(
        read_function(outline.lines, outline.functions.at(name), surroundings, reading));
    surroundings.bodies[name] = bodies.back().name = name;
  }
  Graph graph =
      read_function(outline.lines, outline.functions.at("forward"), surroundings, reading);
  graph.bodies = std::move(bodies);
  return graph;
}

}  // namespace fxr
