#include "harness/process/sandbox.hpp"

#include <csignal>

#include "harness/base/text.hpp"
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

/// What /dev/shm held when it was first asked, so that all commands are confined alike.
const std::vector<fs::path>& staged_in_memory() {
  static const auto staged = [] {
    std::error_code none;
    return std::vector<fs::path>(fs::directory_iterator("/dev/shm", none), {});
  }();
  return staged;
}

}  // namespace

Sandbox::Sandbox(const std::string& choice, Workspace& workspace) {
  const bool landlock = one_of(choice, {"auto", "landlock"}) && landlock_version() > 0;
  const bool bubblewrap = one_of(choice, {"auto", "bubblewrap"}) && !find_program("bwrap").empty();
  const std::vector<std::pair<bool, Confinement>> best_first{
      {choice == "auto",
       {.namespaces = true, .read_only = true, .landlock = landlock, .view = true}},
      {bubblewrap, {.read_only = true, .landlock = landlock, .view = true}},
      {bubblewrap, {.read_only = true, .landlock = landlock}},
      {landlock, {.landlock = true}},
      {choice == "auto", {.namespaces = true, .read_only = true}}};
  for (const auto& [is_allowed, method] : best_first) {
    method_ = method;
    if (is_allowed && works(workspace)) return;
  }
  method_ = {};
}

bool Sandbox::works(Workspace& workspace) const {
  const auto folder = workspace.new_folder("sandbox");
  const auto own = folder / "own";
  make_directory(own);
  const auto script = method_.view ? ": >\"$0\"/written" : ":";
  Process probe({.command = around({"/bin/sh", "-c", script, folder},
                                   {.writable = {own}, .layers = own / "layers"})},
                workspace);
  while (!probe.poll()) pause_briefly();
  return probe.poll()->ok() && !is_present(folder / "written");
}

std::string Sandbox::describe() const {
  std::vector<std::string> methods;
  if (method_.read_only) methods.emplace_back(uses_bubblewrap() ? "bubblewrap" : "namespaces");
  if (method_.landlock) methods.push_back("Landlock " + std::to_string(landlock_version()));
  if (!confines()) return "none";
  return join(methods, ", ") + " and seccomp" + (method_.view ? ", with a copy-on-write view" : "");
}

std::vector<std::string> Sandbox::bubblewrap_words(const Rights& rights) const {
  std::vector<std::string> words{"bwrap", "--unshare-user", "--unshare-net", "--unshare-ipc"};
  const auto add = [&](std::initializer_list<std::string> more) {
    words.insert(words.end(), more);
  };
  add({"--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev"});
  if (method_.view) {
    add({"--cap-add", "CAP_SYS_ADMIN", "--cap-add", "CAP_DAC_OVERRIDE"});
    add({"--ro-bind-try", "/dev/shm", "/dev/shm"});
  } else {
    for (const auto& path : staged_in_memory()) add({"--ro-bind-try", path, path});
  }
  if (rights.gpu) {
    add({"--bind", "/proc", "/proc"});
    for (const auto& device : gpu_devices()) add({"--dev-bind", device, device});
  }
  // It mounts nothing on a link.
  for (const auto& path : rights.writable)
    add({"--bind", fs::weakly_canonical(path), fs::weakly_canonical(path)});
  add({"--"});
  return words;
}

std::vector<std::string> Sandbox::around(const std::vector<std::string>& command,
                                         const Rights& rights) const {
  if (!confines()) return command;
  Confinement confinement = method_;
  confinement.layers = rights.layers;
  confinement.folder = rights.folder;
  confinement.gpu = rights.gpu;
  auto& allowed = confinement.writable = rights.writable;
  allowed.insert(allowed.end(), {"/dev/null", "/dev/zero", "/dev/full"});
  if (method_.namespaces) allowed.insert(allowed.end(), {"/dev/random", "/dev/urandom"});
  if (rights.gpu) {
    std::ranges::copy(gpu_devices(), std::back_inserter(allowed));
    // CUDA names its threads there.
    allowed.emplace_back("/proc");
  }
  if (uses_bubblewrap() && !method_.view) allowed.emplace_back("/dev/shm");
  auto words = uses_bubblewrap() ? bubblewrap_words(rights) : std::vector<std::string>{};
  std::ranges::copy(confining_words(confinement), std::back_inserter(words));
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

Exit Sandbox::unwrap(Exit exit) const {
  // As a shell does, bubblewrap reports a signal by a status.
  constexpr int kSignalled = 128;
  const bool signalled =
      uses_bubblewrap() && exit.code > kSignalled && exit.code < kSignalled + SIGRTMIN;
  return signalled ? Exit{.signal = exit.code - kSignalled} : exit;
}

}  // namespace fxr
