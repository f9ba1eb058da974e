#include "cli/commands/record.hpp"

#include <iostream>

#include "cli/commands/common.hpp"
#include "harness/base/resources.hpp"
#include "harness/config/settings.hpp"
#include "harness/trial/record.hpp"

namespace fxr {

int start_recording(const std::string& folder) try {
  const auto given = environment("FXREDUCE_RECORD_LIMIT");
  const auto limit = size_in_bytes(given.empty() ? "2G" : given, "FXREDUCE_RECORD_LIMIT");
  open_record(folder);
  std::cout << dump_json({{"folder", fs::absolute(folder)},
                          {"workers", unpacked_workers() / "python"},
                          {"limit", limit}});
  return kDone;
} catch (const std::exception& error) {
  std::cout << dump_json({{"error", error.what()}, {"exit_code", kUnavailable}});
  return kUnavailable;
}

}  // namespace fxr
