// The libtorch worker. With no argument it is a warm parent that speaks the same protocol as the
// Python worker. With a folder, it runs the one request in that folder.

#include <execinfo.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "jobs.hpp"

namespace worker {
namespace {

int events = -1;

void put(int descriptor, const char* text) {
  [[maybe_unused]] const auto ignored = write(descriptor, text, std::strlen(text));
}

void send(const Json& message) { put(events, (message.dump() + "\n").c_str()); }

void print_stack(int number) {
  put(STDERR_FILENO, "Fatal libtorch error\n# fxreduce-ops: ");
  put(STDERR_FILENO, running_node().data());
  put(STDERR_FILENO, "\n");
  std::array<void*, 32> frames{};
  backtrace_symbols_fd(frames.data(), backtrace(frames.data(), frames.size()), STDERR_FILENO);
  if (number != SIGUSR1) raise(number);
}

[[noreturn]] void run_here(const std::string& folder, const Announce& announce) {
  if (chdir(folder.c_str()) != 0) _exit(1);
  struct sigaction action {};
  action.sa_handler = print_stack;
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGUSR1})
    sigaction(number, &action, nullptr);
  const Json request = Json::parse(std::ifstream("request.json"));
  for (const auto& variable : request.at("env").items())
    setenv(variable.key().c_str(), variable.value().get<std::string>().c_str(), 1);
  const Json result = run_job(request, announce);
  std::ofstream("result.partial") << result.dump(-1, ' ', false, Json::error_handler_t::replace);
  _exit(std::rename("result.partial", "result.json") == 0 ? 0 : 1);
}

pid_t start_job(const Json& message) {
  const pid_t pid = fork();
  if (pid != 0) return pid;
  setpgid(0, 0);
  const std::string folder = message.at("dir");
  const int log = open((folder + "/log").c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  dup2(log, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  send({{"id", message.at("id")}, {"pid", getpid()}});
  run_here(folder, [&](const std::string& phase) {
    send({{"id", message.at("id")}, {"phase", phase}});
  });
}

void serve() {
  sigset_t children;
  sigemptyset(&children);
  sigaddset(&children, SIGCHLD);
  sigprocmask(SIG_BLOCK, &children, nullptr);
  std::array<pollfd, 2> watched{
      {{STDIN_FILENO, POLLIN, 0}, {signalfd(-1, &children, SFD_NONBLOCK), POLLIN, 0}}};
  std::map<pid_t, Json> running;
  std::string pending;
  std::array<char, 4096> block{};
  send({{"ready", {{"libtorch", true}}}});
  while (poll(watched.data(), watched.size(), -1) >= 0 || errno == EINTR) {
    while (read(watched[1].fd, block.data(), block.size()) > 0) {
    }
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0; running.erase(pid))
      send({{"id", running[pid]}, {"status", status}});
    if (watched[0].revents == 0) continue;
    const auto count = read(STDIN_FILENO, block.data(), block.size());
    if (count <= 0) break;
    pending.append(block.data(), count);
    for (auto end = pending.find('\n'); end != std::string::npos; end = pending.find('\n')) {
      const Json message = Json::parse(pending.substr(0, end));
      pending.erase(0, end + 1);
      if (message.contains("id")) running[start_job(message)] = message.at("id");
    }
  }
  for (const auto& job : running) kill(-job.first, SIGKILL);
}

}  // namespace
}  // namespace worker

int main(int argc, char** argv) try {
  if (argc > 1)
    worker::run_here(argv[1], [&](const std::string& phase) { std::ofstream("phase") << phase; });
  worker::events = dup(STDOUT_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  worker::serve();
  _exit(0);
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
