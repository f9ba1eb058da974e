// A libFuzzer target for every reader. Any outcome but a valid result or a clear error is a
// finding.

#include <cstdint>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/case/case.hpp"
#include "harness/config/merge.hpp"
#include "harness/cudagraph/model.hpp"
#include "harness/formats/read.hpp"
#include "harness/formats/repro.hpp"
#include "harness/graph/validate.hpp"

namespace {

template <typename Read>
void attempt(const Read& read) {
  try {
    read();
  } catch (const fxr::InputError&) {
    return;
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const fxr::TempDir folder;
  fxr::TensorStore store(folder.path() / "store");
  const std::string text(data, data + size);
  const auto file = folder.path() / "input";
  fxr::write_file(file, text);
  fxr::Loaded loaded;
  attempt([&] { loaded = fxr::read_input(file, {.store = store, .allow_code = true}); });
  if (text.starts_with('{')) {
    fxr::write_file(folder.path() / "bundle.json",
                    R"({"format": "fxreduce-bundle", "version": 1})");
    fxr::make_directory(folder.path() / "graphs");
    fxr::write_file(folder.path() / "graphs/1.json", text);
    attempt([&] { loaded = fxr::read_input(folder.path(), {.store = store}); });
  }
  for (const auto& entry : loaded.entries) {
    fxr::validate(entry.runnable);
    fxr::graph_source(fxr::canonical(entry.runnable.graph));
  }
  if (!fxr::contains(text.substr(0, 400), "version:")) return 0;
  attempt([&] { fxr::merge_settings({.config = file, .level = {}, .values = {}}); });
  attempt([&] { fxr::read_case(file, "fuzzed"); });
  attempt([&] {
    const auto scenario = fxr::parse_scenario(text, file, store);
    fxr::predict(scenario, fxr::make_plan(scenario));
  });
  return 0;
}
