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

/// One Python file as it stands, and edits of it that keep its layout.
class SourceFile {
 public:
  explicit SourceFile(TreePtr tree);

  [[nodiscard]] const Tree& tree() const { return *tree_; }
  [[nodiscard]] std::string text_of(const Syntax& node) const {
    return std::string(tree_->text_of(node));
  }
  [[nodiscard]] std::string_view line(std::size_t number) const;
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

 private:
  Parser& parser_;
  std::map<fs::path, std::optional<SourceFile>> files_;
};

}  // namespace fxr
