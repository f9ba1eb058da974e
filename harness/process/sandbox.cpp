#include "harness/process/sandbox.hpp"

#include <csignal>

#include "harness/base/text.hpp"
#include "harness/process/confine.hpp"
#include "harness/process/cooperation.hpp"

namespace fxr {
namespace {

std::vector<std::string> gpu_devices() {
  std::vector<std::string> devices;
  for (const auto& entry : fs::directory_iterator("/dev")) {
    const std::string name = entry.path().filename();
    if (name.starts_with("nvidia") || one_of(name, {"dxg", "dri", "kfd"}))
      devices.push_back(entry.path());
  }
  return devices;
}

}  // namespace

Sandbox::Sandbox(const std::string& choice, Workspace& workspace) {
  landlock_ = one_of(choice, {"auto", "landlock"}) && landlock_version() > 0;
  bubblewrap_ = one_of(choice, {"auto", "bubblewrap"}) && !find_program("bwrap").empty();
  if (bubblewrap_ && works(workspace)) return;
  bubblewrap_ = false;
  landlock_ = landlock_ && works(workspace);
}

bool Sandbox::works(Workspace& workspace) const {
  Process probe({.command = around({"/bin/sh", "-c", ":"}, {}, false)}, workspace);
  while (!probe.poll()) pause_briefly();
  return probe.poll()->ok();
}

std::string Sandbox::describe() const {
  std::vector<std::string> methods;
  if (bubblewrap_) methods.emplace_back("bubblewrap");
  if (landlock_) methods.push_back("Landlock " + std::to_string(landlock_version()));
  return confines() ? join(methods, ", ") + " and seccomp" : "none";
}

std::vector<std::string> Sandbox::around(const std::vector<std::string>& command,
                                         const std::vector<std::string>& writable, bool gpu) const {
  if (!confines()) return command;
  std::vector<std::string> words;
  Confinement confinement{writable, landlock_, bubblewrap_, gpu};
  const auto devices = gpu ? gpu_devices() : std::vector<std::string>{};
  auto& allowed = confinement.writable;
  allowed.insert(allowed.end(), devices.begin(), devices.end());
  allowed.insert(allowed.end(), {"/dev/null", "/dev/zero", "/dev/full"});
  // CUDA names its threads there.
  if (gpu) allowed.emplace_back("/proc");
  if (bubblewrap_) {
    allowed.emplace_back("/dev/shm");
    words = {"bwrap",
             "--unshare-user",
             "--unshare-net",
             "--unshare-ipc",
             "--cap-drop",
             "ALL",
             "--ro-bind",
             "/",
             "/",
             "--dev",
             "/dev"};
    if (gpu) words.insert(words.end(), {"--bind", "/proc", "/proc"});
    for (const auto& device : devices) words.insert(words.end(), {"--dev-bind", device, device});
    for (const auto& path : writable) words.insert(words.end(), {"--bind", path, path});
    words.emplace_back("--");
  }
  for (const auto& word : confining_words(confinement)) words.push_back(word);
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

Exit Sandbox::unwrap(Exit exit) const {
  // As a shell does, bubblewrap reports a signal by a status.
  constexpr int kSignalled = 128;
  const bool signalled = bubblewrap_ && exit.code > kSignalled && exit.code < kSignalled + SIGRTMIN;
  return signalled ? Exit{.signal = exit.code - kSignalled} : exit;
}

}  // namespace fxr
