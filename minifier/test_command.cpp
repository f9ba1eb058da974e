#include "minifier/test_command.hpp"

#include "harness/base/text.hpp"
#include "harness/formats/repro.hpp"

namespace fxr {
namespace {

constexpr const char* kInteresting = "the test command exits with 0";

/// The command runs in the candidate's folder, so a script beside the user needs its full path.
std::string with_full_path(const std::string& command) {
  const auto program = command.substr(0, command.find(' '));
  if (is_file(command)) return shell_quote(fs::absolute(command).string());
  return contains(program, "/") && is_file(program)
             ? shell_quote(fs::absolute(program).string()) + command.substr(program.size())
             : command;
}

}  // namespace

Ticket TestCommand::start(const Program& program, const TrialOptions& options) {
  const auto folder = lab_.workspace().new_folder("candidate");
  write_repro(program, {.summary = kInteresting}, folder, lab_.workspace().store());
  const Launch launch{
      .command = {"/bin/sh", "-c", with_full_path(command_)},
      .env = {{"FXREDUCE_REPRO", folder / "repro.py"}, {"FXREDUCE_PYTHON", lab_.python()}}};
  const Ticket ticket =
      lab_.pool().start({.launch = launch,
                         .timeout = options.timeout > 0 ? options.timeout : lab_.timeout(),
                         .folder = folder});
  folders_[ticket] = folder;
  return ticket;
}

std::pair<Ticket, Verdict> TestCommand::wait(std::span<const Ticket> tickets) {
  const auto [ticket, ended] = lab_.pool().wait(tickets);
  fs::remove_all(folders_.extract(ticket).mapped());
  if (!ended.exit.ok()) return {ticket, {.log = ended.log, .seconds = ended.seconds}};
  return {ticket,
          {.outcome = Outcome::Exception,
           .message = kInteresting,
           .signature = kInteresting,
           .log = ended.log,
           .seconds = ended.seconds}};
}

void TestCommand::cancel(Ticket ticket) {
  lab_.pool().cancel(ticket);
  fs::remove_all(folders_.extract(ticket).mapped());
}

}  // namespace fxr
