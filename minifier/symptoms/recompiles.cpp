#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "minifier/symptoms/symptom.hpp"

namespace fxr {
namespace {

/// A part of the user's code that gives a guarded variable its value.
struct Setter {
  enum class When : std::uint8_t { Updates, InLoop, InFunction, Passes, Once };

  fs::path path;
  const SourceFile* file;
  const Syntax* node;
  const Syntax* value;  ///< null unless that is written out whole
  When when;

  [[nodiscard]] Place place() const { return {path, file->line_of(*node)}; }
};

Setter::When when_run(const Syntax& node) {
  using enum Setter::When;
  for (const Syntax* at = &node; at != &node.scope(); at = at->parent) {
    if (one_of(at->type, {"For", "While"})) return InLoop;
  }
  return node.scope().is("FunctionDef") && node.scope().name != "__init__" ? InFunction : Once;
}

void add_setters(const std::string& name, const fs::path& path, const SourceFile& file,
                 std::vector<Setter>& setters) {
  for (const Syntax& node : file.tree().nodes) {
    const bool is_item = node.is("Subscript") && node.first("slice")->value == name;
    if (!is_item && (node.name != name || !one_of(node.type, {"Name", "Attribute", "keyword"})))
      continue;
    const Syntax& above = *node.parent;
    const bool grows = (above.is("Subscript") && above.binds && node.field == "value") ||
                       (above.field == "func" &&
                        one_of(above.name, {"append", "extend", "add", "insert", "pop", "update"}));
    if (grows || (node.binds && above.is("AugAssign"))) {
      setters.push_back({path, &file, &node, nullptr, Setter::When::Updates});
    } else if (node.is("keyword")) {
      setters.push_back({path, &file, &node, node.children[0], Setter::When::Once});
    } else if (node.binds) {
      setters.push_back({path, &file, &node, above.is("Assign") ? above.first("value") : nullptr,
                         when_run(node)});
    }
  }
}

/// The likeliest to have changed it come first.
std::vector<Setter> setters_of(const Occurrence& occurrence, const Locations& locations) {
  std::vector<Setter> setters;
  const auto add_arguments = [&](const Place& place, const SourceFile& file, const Syntax& call) {
    call.walk([&](const Syntax& node) {
      const auto given = node.is("Call") ? node.all({"args"}) : std::vector<const Syntax*>{};
      if (&node.statement() != &call || given.size() <= *occurrence.position) return;
      const Syntax* argument = given[*occurrence.position];
      setters.push_back({place.file, &file, argument, argument, Setter::When::Passes});
      if (argument->is("Name")) add_setters(argument->name, place.file, file, setters);
    });
  };
  if (const Frame* caller = users_frame(occurrence.callers);
      caller != nullptr && occurrence.position)
    each_statement({{fs::weakly_canonical(caller->file), static_cast<std::size_t>(caller->line)}},
                   locations, add_arguments);
  for (const fs::path& path : locations.own) {
    const SourceFile* file = locations.files.find(path);
    if (file != nullptr && !occurrence.variable.empty() && !occurrence.position)
      add_setters(occurrence.variable, path, *file, setters);
  }
  std::ranges::stable_sort(setters, {}, &Setter::when);
  return setters;
}

ScriptCheck check_for_recompile(const Occurrence& occurrence) {
  // Each compile notes a failed guard for every graph that the function has already.
  return {.epilogue =
              fmt::format("assert len(guards := max([[], "
                          "*torch._dynamo.utils.guard_failures.values()], key=len)) < {}, guards\n",
                          occurrence.count > 1 ? 3 : 1)};
}

std::string cause_of_recompile(const Occurrence& occurrence, const Locations& locations) {
  auto text =
      fmt::format("It is compiled {} times, since {}.", occurrence.count + 1, occurrence.message);
  const auto setters = setters_of(occurrence, locations);
  if (setters.empty()) return text;
  const Place place = setters[0].place();
  const auto* verb = setters[0].when == Setter::When::Once ? "set" : "changed";
  if (setters[0].when == Setter::When::Passes) verb = "passed";
  return fmt::format("{}\nThat is {} at {}: {}", text, verb, short_name(place),
                     setters[0].file->line(place.line));
}

Fix as_tensor(const Setter& setter) {
  const auto code = setter.file->text_of(*setter.value);
  return {{.what = fmt::format("make {} at {} a tensor", shorten(first_line(code), 40),
                               short_name(setter.place())),
           .cost = "that number is now a tensor wherever it is used, and a float has 32 bits",
           .files = {{setter.path,
                      setter.file->replacing({{setter.value, "torch.as_tensor(" + code + ")"}})}},
           .kind = "keep a number that changes in a tensor"}};
}

Fix marked_dynamic(const Setter& setter, std::size_t dimension) {
  const auto mark =
      fmt::format("torch._dynamo.maybe_mark_dynamic({}, {})", setter.value->dotted(), dimension);
  return {{.what = fmt::format("add {} at {}", mark, short_name(setter.place())),
           .cost = "kernels are not tuned to that size",
           .files = {{setter.path, setter.file->with_before(setter.node->statement(), {mark})}},
           .kind = "mark a size as dynamic"}};
}

Fixes fixes_for_recompile(const Occurrence& occurrence, const Locations& locations) {
  constexpr std::size_t kMostRewrites = 4;
  Fixes all;
  if (occurrence.is_number)
    all.push_back(dynamo_setting({"allow_unspec_int_on_nn_module = True"},
                                 "a module's integers that change become symbols"));
  for (const Setter& setter : setters_of(occurrence, locations)) {
    if (setter.value == nullptr || all.size() >= kMostRewrites) continue;
    if (occurrence.is_number) all.push_back(as_tensor(setter));
    if (occurrence.dimension && setter.when == Setter::When::Passes &&
        !setter.value->dotted().empty())
      all.push_back(marked_dynamic(setter, *occurrence.dimension));
  }
  if (occurrence.dimension)
    all.push_back(dynamo_setting(
        {"force_parameter_static_shapes = False", "force_nn_module_property_static_shapes = False"},
        "kernels are not tuned to the sizes of weights that differ"));
  for (Amendment& change :
       compile_with("dynamic", "True", "no kernel is tuned to a size", locations))
    all.push_back({std::move(change)});
  return all;
}

}  // namespace

// By design, a size or a number is taken as fixed until it has changed once.
const Symptom kRecompiles{.name = "recompiles",
                          .noun = "recompile",
                          .telling_count = 2,
                          .check = check_for_recompile,
                          .cause = cause_of_recompile,
                          .fixes = fixes_for_recompile};

}  // namespace fxr
