#include "minifier/engine/test_command.hpp"

#include "harness/base/text.hpp"

namespace fxr {
namespace {

/// The command runs in the candidate's folder, so a script beside the user needs its full path.
std::string with_full_path(const std::string& command) {
  const auto program = command.substr(0, command.find(' '));
  if (is_file(command)) return shell_quote(fs::absolute(command).string());
  return contains(program, "/") && is_file(program)
             ? shell_quote(fs::absolute(program).string()) + command.substr(program.size())
             : command;
}

std::string refusal(const FinishedJob& ended) {
  auto how = ended.exit.signal == 0 ? "exits with " + std::to_string(ended.exit.code)
                                    : "dies of " + signal_name(ended.exit.signal);
  if (ended.timed_out) how = "runs out of time";
  const auto said = printable(last_lines(trim(ended.log), 20));
  return "The test command " + how + " for the input itself, and prints" +
         (said.empty() ? " nothing." : ":\n" + said);
}

}  // namespace

Verdict interesting() {
  constexpr const char* kSaid = "the test command exits with 0";
  return {.outcome = Outcome::Exception, .message = kSaid, .signature = kSaid};
}

TestCommand::TestCommand(const std::string& command, Environment env, Pool& pool, std::size_t width,
                         double usual_limit)
    : launch_{.command = {"/bin/sh", "-c", with_full_path(command)}, .env = std::move(env)},
      pool_(pool),
      width_(width),
      usual_limit_(usual_limit) {}

Ticket TestCommand::start(const Repro& repro, const TrialOptions& options) {
  const auto folder = pool_.workspace().new_folder("candidate");
  write_repro(repro, folder);
  Job job{.launch = launch_,
          .timeout = options.timeout > 0 ? options.timeout : usual_limit_,
          .folder = folder};
  job.launch.env["FXREDUCE_REPRO"] = folder / "repro.py";
  const Ticket ticket = pool_.start(std::move(job));
  folders_[ticket] = folder;
  return ticket;
}

std::pair<Ticket, Verdict> TestCommand::wait(std::span<const Ticket> tickets) {
  const auto [ticket, ended] = pool_.wait(tickets);
  fs::remove_all(folders_.extract(ticket).mapped());
  has_succeeded_ |= ended.exit.ok();
  if (first_refusal_.empty()) first_refusal_ = refusal(ended);
  Verdict verdict = ended.exit.ok() ? interesting() : Verdict{};
  verdict.log = ended.log;
  verdict.seconds = ended.seconds;
  return {ticket, std::move(verdict)};
}

void TestCommand::cancel(Ticket ticket) {
  pool_.cancel(ticket);
  fs::remove_all(folders_.extract(ticket).mapped());
}

}  // namespace fxr
