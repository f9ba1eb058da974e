#pragma once

#include <map>
#include <set>

#include "harness/base/repro.hpp"
#include "harness/formats/helpers.hpp"
#include "harness/graph/graph.hpp"
#include "harness/graph/store.hpp"

namespace fxr {

/// Writes the Python statements that build inputs, exactly.
class InputWriter {
 public:
  /// `name_float32` is for a script that changes torch's default dtype.
  InputWriter(TensorStore& store, Helpers& helpers, bool name_float32)
      : store_(store), helpers_(helpers), name_float32_(name_float32) {}

  /// One or two statements for each input, each starting with `indent`.
  std::string statements(const std::vector<Input>& inputs, const std::string& indent);
  /// Adds the files that those statements read.
  void add_files(Repro& repro) const;

  /// Storages with more elements than this go in a file beside the script.
  static constexpr std::int64_t kMostInline = 512;
  std::int64_t most_inline = kMostInline;
  bool plain = false;  ///< only public functions, in their shortest form

 private:
  [[nodiscard]] std::string dtype_argument(const std::string& dtype) const;
  [[nodiscard]] std::string generated(const Tensor& tensor, const Sizes& shape) const;
  std::string base(const Tensor& tensor, const Sizes& shape);
  std::string saved(const Tensor& tensor, const Sizes& shape);

  TensorStore& store_;
  Helpers& helpers_;
  bool name_float32_;
  std::map<std::string, Storage> files_;
};

}  // namespace fxr
