#pragma once

#include <deque>
#include <unordered_set>

#include "harness/formats/script/tensors.hpp"

namespace fxr {

/// What is known of a graph's parameters before their values are read.
struct Expected {
  std::vector<Parameter> parameters;
  std::vector<Parameter> annotated;  ///< those of the readable twin, which name the symbols
  const NameSet& used;
};

/// Follows the calls of torch's `InputReader`. Each but `storage` describes one more argument.
class InputReaderCalls {
 public:
  /// `save_dir` is the recorded path of the content store.
  InputReaderCalls(const Expected& expected, const fs::path& save_dir, Reading& reading);

  /// `name = reader.method(...)`, on `line`. Returns the argument that it adds. Throws Malformed.
  const Input* read(const std::string& name, const Expr& call, std::string_view line);
  /// Adds an argument that torch could only name the type of, in the comment on `line`.
  void add_undescribed(std::string_view line);

  [[nodiscard]] bool empty() const { return arguments_.empty(); }
  /// Where sizes are written as plain numbers, marks those that are also passed on their own.
  void mark_dynamic(std::vector<Input>& inputs) const;
  std::vector<Input> take() { return std::move(arguments_); }

 private:
  struct Declared {
    Expr call;
    std::string id;
  };

  [[nodiscard]] std::string next_name() const;
  /// The `s0 + 1` of the next parameter's `Sym(s0 + 1)`, or "".
  [[nodiscard]] std::string next_symbol() const;
  Input computed(const Expr& expr);
  void add_guess(const Arg& value);
  void add_symint(const Expr& call);
  void add_tensor(const Expr& call);
  void pair_unknown_sizes(const Expr& shape, const Tensor& tensor);
  void attach_data(Storage& storage, const std::string& name);

  const Expected& expected_;
  std::vector<fs::path> folders_;
  Reading& reading_;
  std::map<std::string, Declared> storages_;
  std::unordered_set<std::int64_t> symints_;
  std::deque<std::size_t> unknown_sizes_;  ///< arguments that have neither a value nor a symbol
  std::unordered_set<std::string> paired_;
  std::vector<Input> arguments_;
};

}  // namespace fxr
