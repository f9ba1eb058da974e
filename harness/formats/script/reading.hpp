#pragma once

#include <map>
#include <string>

#include "harness/formats/loaded.hpp"
#include "harness/formats/script/definitions.hpp"
#include "harness/formats/script/placement.hpp"
#include "harness/formats/script/source.hpp"
#include "harness/formats/script/symbols.hpp"

namespace fxr {

/// What the parts of the script reader share while they read one script.
struct Reading {
  std::string file;
  fs::path folder;  ///< where the script's data files lie
  const ReadOptions& options;
  Loaded& loaded;
  Symbols symbols{};
  Definitions definitions{};
  Placement placement{};      ///< of the module that holds the graph
  std::string unsupported{};  ///< why the graph cannot be run, if its calls do not tell
  int storages = 0;
  std::size_t written_out = 0;  ///< elements that calls such as `arange` have been made to give

  std::string new_storage_id() { return "storage" + std::to_string(storages++); }
  [[nodiscard]] std::string place(const Line& line) const {
    return file + ":" + std::to_string(line.number);
  }
};

}  // namespace fxr
