#include "harness/pool/worker.hpp"

#include <fmt/format.h>
#include <sys/socket.h>

#include <array>
#include <set>

#include "harness/base/error.hpp"
#include "harness/base/progress.hpp"
#include "harness/base/text.hpp"

namespace fxr {

Worker::Worker(Launch launch, Workspace& workspace)
    : program_(launch.name.empty() ? launch.command.at(0) : launch.name),
      log_(workspace.new_folder("worker") / "log") {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw Unavailable("cannot open a socket pair");
  socket_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  launch.in = launch.out = theirs.get();
  launch.log = log_;
  process_.emplace(launch, workspace);
}

void Worker::send(const Json& message) {
  const auto line = dump_json(message) + "\n";
  // If this fails the worker has died, which its owner finds out in any case.
  ::send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL);
}

std::vector<JobEvent> Worker::receive() {
  // No message is nearly this long. The bound keeps a flood from filling memory, or the loop.
  constexpr std::size_t kMostAtOnce = 1U << 20U;
  if (pending_.size() >= kMostAtOnce) pending_.clear();
  std::array<char, 4096> block{};
  for (ssize_t count = 0;
       pending_.size() < kMostAtOnce &&
       (count = recv(socket_.get(), block.data(), block.size(), MSG_DONTWAIT)) > 0;) {
    pending_.append(block.data(), count);
  }
  const auto complete = pending_.substr(0, pending_.rfind('\n') + 1);
  pending_.erase(0, complete.size());
  std::vector<JobEvent> events;
  for (const auto line : lines(complete)) {
    // An interpreter's start-up files may print before the worker takes over the stream.
    const auto start = line.find('{');
    if (start == std::string_view::npos) continue;
    try {
      take_in(Json::parse(line.substr(start)), events);
    } catch (const Json::exception&) {
      continue;
    }
  }
  return events;
}

void Worker::take_in(const Json& message, std::vector<JobEvent>& events) {
  if (message.contains("bad_usage"))
    refusal_ = std::make_exception_ptr(InputError(message.at("bad_usage").get<std::string>()));
  if (message.contains("unavailable"))
    refusal_ = std::make_exception_ptr(
        Unavailable(complaint(message.at("unavailable").get<std::string>())));
  for (const auto* key : {"ready", "toolchain"}) {
    if (message.contains(key)) facts_.update(message.at(key));
  }
  static std::set<std::string> told;
  if (message.contains("warning") && told.insert(message.at("warning")).second)
    warn(message.at("warning").get<std::string>());
  if (!message.contains("id")) return;
  JobEvent event{.id = message.at("id")};
  if (message.contains("pid")) event.pid = message.at("pid").get<pid_t>();
  if (message.contains("phase")) event.phase = message.at("phase").get<std::string>();
  if (message.contains("status")) event.status = message.at("status").get<int>();
  events.push_back(std::move(event));
}

std::string Worker::complaint(std::string_view cause) const {
  const auto output = last_lines(read_tail(log_, 4096), 8);
  const auto* hint = contains(cause, "No module named 'torch'")
                         ? "; pass --python with the interpreter that your program uses"
                         : "";
  return fmt::format("{}: {}{}{}{}", program_, cause, hint, output.empty() ? "" : "\n", output);
}

}  // namespace fxr
