#pragma once

#include "minifier/source/tree.hpp"

namespace fxr {

struct Place {
  fs::path file;
  std::size_t line = 0;

  auto operator<=>(const Place&) const = default;
};

/// Whether it is Python source that belongs to no installed package.
bool is_users_file(const fs::path& file);

/// What an expression does last: the name that it calls, its operator, or `[]`. Otherwise "".
std::string operation_of(const Syntax& node, const Tree& tree);

/// One Python file as it stands, and edits of it that keep its layout.
class SourceFile {
 public:
  explicit SourceFile(TreePtr tree);

  [[nodiscard]] const Tree& tree() const { return *tree_; }
  [[nodiscard]] std::string text_of(const Syntax& node) const {
    return std::string(tree_->text_of(node));
  }
  /// The text of an expression, as something that a method can be called on.
  [[nodiscard]] std::string bracketed(const Syntax& node) const;
  /// `torch.export.export` for `export` after `from torch.export import export`, and the like.
  [[nodiscard]] std::string meaning_of(const Syntax& name) const;
  [[nodiscard]] std::string_view line(std::size_t number) const;
  [[nodiscard]] std::size_t line_of(const Syntax& node) const {
    return std::ranges::upper_bound(starts_, node.start) - starts_.begin();
  }
  /// The innermost statement that covers the line, or null.
  [[nodiscard]] const Syntax* statement_at(std::size_t number) const;

  /// Each gives the whole new text.
  [[nodiscard]] std::string replacing(
      std::vector<std::pair<const Syntax*, std::string>> changes) const;
  [[nodiscard]] std::string with_before(const Syntax& statement,
                                        const std::vector<std::string>& added) const;
  [[nodiscard]] std::string with_after(const Syntax& statement,
                                       const std::vector<std::string>& added) const;
  /// After the import of torch, which may have to follow some variables, or else before any code.
  [[nodiscard]] std::string with_opening(const std::vector<std::string>& added) const;
  /// The statement one level deeper under `head`, with `last` at its end, and `after` following.
  [[nodiscard]] std::string with_nested(const Syntax& statement,
                                        const std::vector<std::string>& head,
                                        const std::string& last, const std::string& after) const;
  /// The statement runs only if `condition` holds. `in_place` adds no line.
  [[nodiscard]] std::string with_guard(const Syntax& statement, const std::string& condition,
                                       bool in_place) const;
  /// Two changed texts as one. Nothing if they have changed the same part.
  [[nodiscard]] std::optional<std::string> with_both(const std::string& one,
                                                     const std::string& other) const;

 private:
  /// What stands before the statement on its line.
  [[nodiscard]] std::string margin(const Syntax& statement) const;

  TreePtr tree_;
  std::string newline_;
  std::vector<std::size_t> starts_;  ///< of each line
};

/// Reads each file once.
class SourceFiles {
 public:
  explicit SourceFiles(Parser& parser) : parser_(parser) {}
  /// Null for a file that cannot be parsed.
  const SourceFile* find(const fs::path& file);
  /// From now on, `file` has the text of `copy`.
  void use_instead(const fs::path& file, const fs::path& copy);

 private:
  Parser& parser_;
  std::map<fs::path, std::optional<SourceFile>> files_;
};

}  // namespace fxr
