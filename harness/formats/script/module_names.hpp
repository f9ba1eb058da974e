#pragma once

#include <set>
#include <string>

#include "harness/formats/script/syntax.hpp"

namespace fxr {

/// Follows the graph's module through a script's statements, as in `fast = torch.compile(mod)`.
class ModuleNames {
 public:
  explicit ModuleNames(std::string class_name) : class_name_(std::move(class_name)) {}

  void note(const Statement& statement);
  /// Whether `expr` gives the module, as it is or traced or compiled.
  [[nodiscard]] bool is_module(const Expr& expr) const;

 private:
  std::string class_name_;
  std::set<std::string> variables_;
};

}  // namespace fxr
