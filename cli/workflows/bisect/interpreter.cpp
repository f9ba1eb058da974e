#include "cli/workflows/bisect/interpreter.hpp"

#include <fmt/format.h>

#include "cli/workflows/bisect/tool.hpp"
#include "harness/base/error.hpp"
#include "harness/base/json.hpp"
#include "harness/base/resources.hpp"
#include "harness/base/text.hpp"

namespace fxr {

PythonFacts describe_python(const std::string& python, Workspace& workspace) {
  const auto ran =
      run_tool({.command = {python, unpacked_workers() / "python/describe.py"}}, workspace);
  const Json json = Json::parse(last_lines(trim(ran.out), 1), nullptr, false);
  if (!ran.exit.ok() || !json.is_object())
    throw Unavailable(fmt::format("{} does not run as Python: {}", python, ran.complaint()));
  return {.python = python,
          .torch = json.at("torch"),
          .abi = json.at("abi"),
          .library = json.at("library"),
          .sites = json.at("sites"),
          .has_pip = json.at("has_pip"),
          .made_by_uv = json.at("made_by_uv")};
}

}  // namespace fxr
