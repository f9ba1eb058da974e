#include "harness/trial/doctor.hpp"

#include <fmt/format.h>

#include "cli/commands/common.hpp"
#include "harness/base/error.hpp"

namespace fxr {

int doctor_command(const Arguments& arguments) {
  Json checks = Json::array();
  std::string text;
  bool usable = true;
  for (const auto& check : check_machine(merge_settings(arguments.flags))) {
    checks.push_back({{"name", check.name},
                      {"status", check.status},
                      {"found", check.found},
                      {"advice", check.advice}});
    text += fmt::format("{:<8}{:<12}{}\n", check.status, check.name, check.found);
    if (!check.advice.empty()) text += fmt::format("{:<20}{}\n", "", check.advice);
    usable &= check.status != "missing";
  }
  print_result(arguments, {{"ok", usable}, {"checks", checks}}, text);
  return usable ? kDone : kUnavailable;
}

}  // namespace fxr
