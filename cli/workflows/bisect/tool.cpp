#include "cli/workflows/bisect/tool.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "harness/process/cooperation.hpp"

namespace fxr {

ToolOutput run_tool(Launch launch, Workspace& workspace, std::string_view input) {
  const auto folder = workspace.new_folder("tool");
  write_file(folder / "in", input);
  const Descriptor in(open((folder / "in").c_str(), O_RDONLY | O_CLOEXEC));
  const Descriptor out(folder / "out");
  const Descriptor err(folder / "err");
  launch.in = in.get();
  launch.out = out.get();
  launch.err = err.get();
  Process process(launch, workspace);
  while (!process.poll()) pause_briefly();
  check_interrupt();
  return {process.poll().value(), read_file(folder / "out"), read_file(folder / "err")};
}

std::string ToolOutput::complaint() const {
  if (!trim(err).empty()) return last_lines(trim(err), 8);
  return exit.signal != 0 ? signal_name(exit.signal) : fmt::format("exit status {}", exit.code);
}

}  // namespace fxr
