#pragma once

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_test_macros.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/formats/read.hpp"

namespace fxr {

inline fs::path repository() { return FXREDUCE_ROOT; }
inline fs::path dump(const std::string& name) {
  return repository() / "tests/fixtures/dumps" / name;
}

/// A folder to write inputs in, and a store to read them with.
struct Scratch {
  TempDir folder;
  TensorStore store{folder.path() / "store"};

  fs::path write(const std::string& name, std::string_view text) const {
    write_file(folder.path() / name, text);
    return folder.path() / name;
  }
  Loaded read(const fs::path& path) { return read_input(path, {.store = store}); }
  Loaded read_text(std::string_view text) { return read(write("graph.py", text)); }
  Graph graph(const fs::path& path) { return read(path).entries.at(0).runnable.graph; }
};

/// The message of the InputError that `action` throws, or "no error".
template <typename Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

#define CHECK_CONTAINS(text, part)                     \
  do {                                                 \
    const std::string checked{std::string_view(text)}; \
    CAPTURE(checked);                                  \
    CHECK(contains(checked, (part)));                  \
  } while (false)

}  // namespace fxr
