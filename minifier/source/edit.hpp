#pragma once

#include <set>

#include "minifier/source/tree.hpp"

namespace fxr {

/// Where each name of a program is given a value and where it is read, whatever the scope.
class Names {
 public:
  explicit Names(const Tree& tree);

  using Nodes = std::vector<const Syntax*>;
  [[nodiscard]] const Nodes& binders(const std::string& name) const;
  [[nodiscard]] const Nodes& reads(const std::string& name) const;
  /// Whether anything could read an attribute of this name.
  [[nodiscard]] bool is_attribute_read(const std::string& name) const {
    return attributes_.contains(name);
  }
  [[nodiscard]] bool is_imported(const Syntax* name) const;
  /// Whether a binder's statement seems to do nothing but define it.
  [[nodiscard]] bool only_defines(const Syntax& binder) const;
  [[nodiscard]] const std::map<std::string, Nodes>& all_binders() const { return binders_; }

 private:
  const Tree& tree_;
  std::map<std::string, Nodes> binders_;
  std::map<std::string, Nodes> reads_;
  std::set<std::string> attributes_;
};

/// Changes to a program, each by the span of a node. One that lies inside another has no effect.
class Edit {
 public:
  Edit(const Tree& tree, const Names& names) : tree_(tree), names_(names) {}

  /// `kept` are the nodes whose names `text` still uses.
  Edit& replace(const Syntax& node, std::string text, const std::vector<const Syntax*>& kept = {});
  Edit& replace(const Syntax& node, const Syntax& inner);
  /// Takes out a statement, or one item of a list with its comma.
  Edit& remove(const Syntax& node);
  /// Says that the text of `node` is used elsewhere, even if it is then removed.
  Edit& keep(const Syntax& node);
  /// Has the definitions of `name` go if nothing reads it.
  Edit& remove_if_unread(const std::string& name);
  /// For changes to a definition's own line, such as its name.
  Edit& replace_span(std::size_t start, std::size_t end, std::string text);

  /// The new text, less the definitions that only the removed code needed. Nothing if there is no
  /// change, or if a name would be read that is no longer defined.
  std::optional<std::string> result();
  /// The changed text of one node, with no such checks.
  [[nodiscard]] std::string text_of(const Syntax& node) const;

 private:
  struct Change {
    std::size_t start;
    std::size_t end;
    std::string text;
  };

  void forget(const Syntax& node, const std::vector<const Syntax*>& kept);
  void drop_if_dead(const std::string& name);
  [[nodiscard]] std::vector<Change> removals() const;
  [[nodiscard]] std::string applied(std::size_t start, std::size_t end) const;

  const Tree& tree_;
  const Names& names_;
  std::vector<Change> changes_;
  std::set<const Syntax*> removed_;
  std::set<const Syntax*> kept_;
  std::set<const Syntax*> gone_;  ///< nodes that are not in the new text
  std::vector<std::string> to_check_;
  std::set<std::string> unbound_;
};

bool uses_compiler(const Syntax& node);

/// The text of `node`, in brackets unless it can stand anywhere without them.
std::string as_operand(const Tree& tree, const Syntax& node);
/// Statements of one block as text that can take the place of `at`.
std::string moved_to(const Tree& tree, const Syntax& at, const Syntax& first, std::string text);

}  // namespace fxr
