#pragma once

#include <map>
#include <set>

#include "harness/graph/graph.hpp"
#include "harness/graph/store.hpp"

namespace fxr {

/// Storages with more elements than this go in a file beside the script.
inline constexpr std::int64_t kMostInlineElements = 512;

/// Writes the Python statements that build inputs, exactly.
class InputWriter {
 public:
  explicit InputWriter(TensorStore& store) : store_(store) {}

  /// One or two statements for each input, each starting with `indent`.
  std::string statements(const std::vector<Input>& inputs, const std::string& indent);
  /// The files that those statements read, by name.
  [[nodiscard]] const std::map<std::string, Storage>& files() const { return files_; }

 private:
  std::string base(const Tensor& tensor, const Sizes& shape);
  std::string saved(const Tensor& tensor, const Sizes& shape);

  TensorStore& store_;
  std::map<std::string, Storage> files_;
};

}  // namespace fxr
