#pragma once

#include <map>
#include <string>

#include "harness/formats/loaded.hpp"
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
  int storages = 0;

  std::string new_storage_id() { return "storage" + std::to_string(storages++); }
  [[nodiscard]] std::string place(const Line& line) const {
    return file + ":" + std::to_string(line.number);
  }
};

}  // namespace fxr
