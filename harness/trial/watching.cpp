#include "harness/trial/watching.hpp"

#include <unistd.h>

#include "harness/base/error.hpp"
#include "harness/base/resources.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

std::string following(const std::string& python_path) {
  return (unpacked_workers() / "python/startup").string() +
         (python_path.empty() ? "" : ":" + python_path);
}

/// `env PYTHONPATH=src python app.py` would otherwise shake fxreduce off.
std::vector<std::string> still_followed(std::vector<std::string> command) {
  constexpr std::string_view kSetting = "PYTHONPATH=";
  if (fs::path(command[0]).filename() != "env") return command;
  for (auto word = command.begin() + 1; word != command.end() && contains(*word, "="); ++word) {
    if (word->starts_with(kSetting))
      *word = std::string(kSetting) + following(word->substr(kSetting.size()));
  }
  return command;
}

}  // namespace

std::vector<fs::path> files_named(const std::vector<std::string>& command, const fs::path& cwd) {
  std::vector<fs::path> files;
  for (const auto& word : command) {
    for (const auto& name :
         {word.substr(word.find('=') + 1), replace_all(word, ".", "/") + ".py"}) {
      if (is_file(cwd / name)) files.push_back(cwd / name);
    }
  }
  return files;
}

Environment watching(Environment env) {
  env["PYTHONPATH"] =
      following(env.contains("PYTHONPATH") ? env["PYTHONPATH"] : environment("PYTHONPATH"));
  return env;
}

WatchedCommand::WatchedCommand(const Command& command, Environment env,
                               const std::vector<std::string>& writable, Workspace& workspace)
    : confiner_(command.confiner), limit_(command.limit) {
  const auto& program = command.words.at(0);
  if (find_program(program).empty())
    throw InputError(program,
                     is_file(command.cwd / program) && program.ends_with(".py")
                         ? "give the whole command, as in: -- python " + shell_join(command.words)
                         : "no such program");
  Launch launch{.command = still_followed(command.words),
                .env = watching(std::move(env)),
                .cwd = command.cwd,
                .log = command.log};
  if (confiner_ != nullptr) {
    launch.command[0] = find_program(program);
    launch = confiner_->alone(std::move(launch), writable);
  }
  if (!command.log.empty()) {
    logged_.emplace(std::move(launch), workspace);
    return;
  }
  launch.in = STDIN_FILENO;
  launch.out = launch.err = STDERR_FILENO;
  own_.emplace(std::move(launch), workspace);
}

std::optional<Exit> WatchedCommand::poll() {
  const auto exit = own_ ? own_->poll() : logged_->poll();
  return exit && confiner_ != nullptr ? confiner_->unwrap(*exit) : exit;
}

}  // namespace fxr
