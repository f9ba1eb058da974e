#include "cli/common.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/progress.hpp"
#include "harness/base/text.hpp"
#include "harness/formats/read.hpp"

namespace fxr {

Loaded load_input(const Arguments& arguments, const Settings& settings, TensorStore& store) {
  Loaded loaded = read_input(
      arguments.input,
      {.store = store, .save_dir = settings.save_dir, .allow_code = settings.allow_code});
  if (arguments.graph > loaded.entries.size()) {
    throw InputError(arguments.input,
                     fmt::format("has {}, so --graph {} names none",
                                 plural(loaded.entries.size(), "graph"), arguments.graph));
  }
  if (arguments.graph > 0) {
    loaded.entries = {loaded.entries[arguments.graph - 1]};
    loaded.entries[0].parent.reset();
    loaded.lost_suspect.clear();
  }
  return loaded;
}

void print_warnings(const Loaded& loaded) {
  for (const auto& warning : loaded.warnings) warn(warning);
}

void print_result(const Arguments& arguments, const Json& json, const std::string& text) {
  clear_status();
  fmt::print("{}\n", arguments.json ? dump_json(json, 2) : printable(trim(text)));
}

}  // namespace fxr
