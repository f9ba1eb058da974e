#include "minifier/source/tree.hpp"

#include "harness/base/error.hpp"
#include "harness/base/resources.hpp"
#include "harness/base/text.hpp"

namespace fxr {

bool Syntax::is_statement() const {
  return one_of(field, {"body", "orelse", "finalbody"}) && !parent->is("Lambda") &&
         !parent->is("IfExp");
}

bool Syntax::holds(const Syntax& other) const {
  const Syntax* at = &other;
  while (at != nullptr && at != this) at = at->parent;
  return at == this;
}

std::vector<const Syntax*> Syntax::all(std::initializer_list<std::string_view> fields) const {
  std::vector<const Syntax*> found;
  std::ranges::copy_if(children, std::back_inserter(found),
                       [&](const Syntax* child) { return one_of(child->field, fields); });
  return found;
}

const Syntax* Syntax::first(std::string_view wanted) const {
  const auto found = std::ranges::find(children, wanted, &Syntax::field);
  return found == children.end() ? nullptr : *found;
}

const Syntax& Syntax::statement() const {
  return parent == nullptr || is_statement() ? *this : parent->statement();
}

const Syntax& Syntax::scope() const {
  if (parent == nullptr) return *this;
  const bool opens =
      one_of(parent->type, {"FunctionDef", "AsyncFunctionDef", "Lambda", "ClassDef"});
  return opens && field == "body" ? *parent : parent->scope();
}

const Syntax* Syntax::root() const {
  if (is("Call")) return first("func")->root();
  if (is("Attribute") || is("Subscript")) return first("value")->root();
  return is("Name") ? this : nullptr;
}

std::string Syntax::dotted() const {
  if (!is("Attribute")) return is("Name") ? name : "";
  const auto before = first("value")->dotted();
  return before.empty() ? "" : before + "." + name;
}

bool Syntax::has(const std::function<bool(const Syntax&)>& test) const {
  return test(*this) ||
         std::ranges::any_of(children, [&](const Syntax* child) { return child->has(test); });
}

bool Syntax::has_call() const {
  return has([](const Syntax& node) { return node.is("Call"); });
}

bool Syntax::mentions(std::initializer_list<std::string_view> names) const {
  return has([&](const Syntax& node) {
    return (node.is("Name") || node.is("Attribute")) && one_of(node.name, names);
  });
}

bool Syntax::calls(std::initializer_list<std::string_view> functions) const {
  return has([&](const Syntax& node) {
    return node.field == "func" &&
           (one_of(node.name, functions) || one_of(node.dotted(), functions));
  });
}

bool Syntax::imports(std::string_view package) const {
  return has([&](const Syntax& node) {
    const bool names_module =
        node.is("ImportFrom") || (node.is("alias") && node.parent->is("Import"));
    return names_module && split(node.value, '.')[0] == package;
  });
}

void Syntax::walk(const std::function<void(const Syntax&)>& visit) const {
  visit(*this);
  for (const Syntax* child : children) child->walk(visit);
}

TreePtr Parser::parse(const std::string& text) {
  // As many as there can be candidates in flight, unless they are long.
  constexpr std::size_t kMostKept = 32;
  constexpr std::size_t kMostNodes = 50'000;
  for (const auto& [asked, tree] : recent_) {
    if (text == asked || text == tree->text) return tree;
  }
  TreePtr tree = ask({{"text", text}});
  recent_.emplace_front(text, tree);
  while (recent_.size() > std::clamp<std::size_t>(kMostNodes / tree->nodes.size(), 1, kMostKept))
    recent_.pop_back();
  return tree;
}

TreePtr Parser::read(const fs::path& file) { return ask({{"file", file}}); }

TreePtr Parser::merged(const std::string& text) { return ask({{"text", text}, {"merge", true}}); }

TreePtr Parser::verbatim(const fs::path& file) { return ask({{"file", file}, {"verbatim", true}}); }

Json Parser::private_parts(const std::string& text, const Json& words) {
  return answer_to({{"text", text}, {"words", words}});
}

std::pair<std::string, std::map<std::string, std::string>> Parser::disguised(
    const std::string& text, const Json& words, const Json& wanted) {
  const Json answer = answer_to({{"text", text}, {"words", words}, {"wanted", wanted}});
  return {answer.at("text"), answer.at("renamed")};
}

fs::path Parser::write_edits(const Json& edits) {
  auto folder = pool_.workspace().new_folder("edits");
  answer_to({{"edits", edits}, {"folder", folder}});
  return folder;
}

Json Parser::answer_to(Json question) {
  constexpr double kSeconds = 120;
  question["roots"] = roots_;
  const auto folder = pool_.workspace().new_folder("syntax");
  const FinishedJob ended =
      pool_.run({.launch = {.command = {python_, unpacked_workers() / "python/syntax.py"}},
                 .request = question,
                 .timeout = kSeconds,
                 .folder = folder});
  if (!ended.exit.ok()) throw Unavailable(python_ + " cannot parse: " + last_lines(ended.log, 3));
  Json answer = Json::parse(read_file(folder / "answer.json"));
  fs::remove_all(folder);
  if (answer.contains("error"))
    throw InputError(question.value("file", "the program"), answer.at("line"), answer.at("error"));
  return answer;
}

TreePtr Parser::ask(Json question) {
  const Json answer = answer_to(std::move(question));
  auto tree =
      std::make_shared<Tree>(Tree{.text = answer.at("text"),
                                  .script = answer.value("script", ""),
                                  .libraries = answer.value("libraries", Json::array()),
                                  .liftable = answer.value("liftable", Json::array()),
                                  .modules = answer.value("modules", Json::array()),
                                  .first_lines = answer.value("first_lines", Json::array())});
  auto& nodes = tree->nodes;
  nodes.reserve(answer.at("nodes").size());
  for (const Json& row : answer.at("nodes")) {
    Syntax* parent = nodes.empty() ? nullptr : &nodes.at(row.at(2));
    nodes.push_back(
        {row.at(0), row.at(1), parent, row.at(3), row.at(4), row.at(5), row.at(6), row.at(7)});
    if (parent != nullptr) parent->children.push_back(&nodes.back());
  }
  return tree;
}

}  // namespace fxr
