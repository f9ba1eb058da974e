#pragma once

#include <deque>
#include <memory>

#include "harness/pool/pool.hpp"

namespace fxr {

/// A node of Python's `ast`.
struct Syntax {
  std::string type;
  std::string field;  ///< of its parent
  const Syntax* parent = nullptr;
  std::size_t start = 0;
  std::size_t end = 0;
  std::string name;    ///< its identifier, attribute or keyword; also text that could be a name
  bool binds = false;  ///< it gives that name a value
  /// Of a string, or the module that it imports. For an f-string it is the code for its plain
  /// parts, and for one of its fields the code of that.
  std::string value{};
  std::vector<const Syntax*> children{};

  [[nodiscard]] bool is(std::string_view kind) const { return type == kind; }
  [[nodiscard]] bool is_statement() const;
  [[nodiscard]] bool holds(const Syntax& other) const;
  /// The children in any of these fields, in order.
  [[nodiscard]] std::vector<const Syntax*> all(
      std::initializer_list<std::string_view> fields) const;
  /// The first child in this field, or null.
  [[nodiscard]] const Syntax* first(std::string_view wanted) const;
  /// The statement that it is, or is a part of.
  [[nodiscard]] const Syntax& statement() const;
  /// The function, class or module whose code it is.
  [[nodiscard]] const Syntax& scope() const;
  /// The name at the start of a chain such as `a.b(c)[0].d`, or null.
  [[nodiscard]] const Syntax* root() const;
  /// `a.b.c` for such a chain of names, and otherwise "".
  [[nodiscard]] std::string dotted() const;
  /// Whether `test` holds for it or for anything inside it.
  [[nodiscard]] bool has(const std::function<bool(const Syntax&)>& test) const;
  [[nodiscard]] bool has_call() const;
  /// Whether it holds a variable or an attribute of one of these names.
  [[nodiscard]] bool mentions(std::initializer_list<std::string_view> names) const;
  /// Whether it calls one of these functions. A name with no dot stands for any that ends in it.
  [[nodiscard]] bool calls(std::initializer_list<std::string_view> functions) const;
  /// Whether it imports this package or a part of it.
  [[nodiscard]] bool imports(std::string_view package) const;
  /// Calls `visit` on it and on everything inside it.
  void walk(const std::function<void(const Syntax&)>& visit) const;
};

/// A program in normal form: one statement a line, four spaces a level, and no comment.
struct Tree {
  std::string text;
  std::vector<Syntax> nodes{};           ///< the module first, and parents before their children
  std::string script{};                  ///< the same program, laid out to be read
  std::vector<std::string> libraries{};  ///< its imports of neither torch nor the standard library
  std::vector<std::string> liftable{};   ///< those of them whose code can be lifted into it
  std::vector<std::string> modules{};    ///< the user's own, which it imports directly or not
  std::vector<std::size_t> first_lines{};  ///< of a file: where each line of `text` stood in it

  [[nodiscard]] bool mentions(std::initializer_list<std::string_view> names) const {
    return !nodes.empty() && nodes[0].mentions(names);
  }
  [[nodiscard]] bool calls(std::initializer_list<std::string_view> functions) const {
    return !nodes.empty() && nodes[0].calls(functions);
  }
  [[nodiscard]] std::string_view text_of(const Syntax& node) const {
    return std::string_view(text).substr(node.start, node.end - node.start);
  }
};

using TreePtr = std::shared_ptr<const Tree>;

/// Has a Python parse programs, so that its own grammar applies.
class Parser {
 public:
  /// `roots` are the folders that hold the user's own modules.
  Parser(std::string python, std::vector<std::string> roots, Pool& pool)
      : python_(std::move(python)), roots_(std::move(roots)), pool_(pool) {}

  /// Each throws InputError for bad syntax.
  TreePtr parse(const std::string& text);
  TreePtr read(const fs::path& file);
  /// The file as it stands, comments and all. Only its text and nodes are given.
  TreePtr verbatim(const fs::path& file);
  /// Has `patches.py` of the worker write these edits to a new folder, and returns that.
  fs::path write_edits(const Json& edits);
  /// What the worker's source/disguise.py finds, given the `words` that are nobody's own.
  Json private_parts(const std::string& text, const Json& words);
  /// The program without the `wanted` parts, and the new word for each name and text.
  std::pair<std::string, std::map<std::string, std::string>> disguised(const std::string& text,
                                                                       const Json& words,
                                                                       const Json& wanted);
  /// The program with the user's own modules put into it.
  TreePtr merged(const std::string& text);

 private:
  Json answer_to(Json question);
  TreePtr ask(Json question);

  std::string python_;
  std::vector<std::string> roots_;
  Pool& pool_;
  std::deque<std::pair<std::string, TreePtr>> recent_;  ///< the latest first
};

}  // namespace fxr
