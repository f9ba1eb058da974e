#include "harness/process/view.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/capability.h>
#include <mntent.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "harness/base/text.hpp"
#include "harness/process/confine.hpp"
#include "harness/process/process.hpp"

namespace fxr {
namespace {

/// The argument of mount_setattr(2), which the C libraries that build this may not declare.
struct MountChange {
  static constexpr std::uint64_t kReadOnly = 1;
  static constexpr std::uint64_t kNoDevices = 4;

  std::uint64_t set = 0;
  std::uint64_t clear = 0;
  std::uint64_t propagation = 0;
  std::uint64_t user_namespace = 0;
};

bool change_mount(const std::string& path, MountChange change, bool recursive) {
  constexpr int kMountSetattr = 442;
  constexpr int kRecursive = 0x8000;
  return syscall(kMountSetattr, AT_FDCWD, path.c_str(), recursive ? kRecursive : 0, &change,
                 sizeof change) == 0;
}

void bind_mount(const std::string& from, const std::string& to) {
  require_done(mount(from.c_str(), to.c_str(), nullptr, MS_BIND | MS_REC, nullptr) == 0, "mount");
}

void tell_kernel(const char* file, const std::string& text) {
  const Descriptor setting(open(file, O_WRONLY | O_CLOEXEC));
  require_done(write(setting.get(), text.data(), text.size()) == std::ssize(text), file);
}

void start_loopback() {
  const Descriptor any(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  std::memcpy(request.ifr_name, "lo", sizeof "lo");
  request.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
  require_done(ioctl(any.get(), SIOCSIFFLAGS, &request) == 0, "loopback");
}

void set_capabilities(std::uint32_t bits) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, 2> sets{};
  sets[0] = {.effective = bits, .permitted = bits, .inheritable = bits};
  require_done(syscall(SYS_capset, &header, sets.data()) == 0, "capset");
}

/// The last is what overlayfs needs for its work folder, which has no mode bits.
void keep_right_to_mount() {
  constexpr std::array kKept{CAP_SYS_ADMIN, CAP_DAC_OVERRIDE};
  set_capabilities((1U << kKept[0]) | (1U << kKept[1]));
  for (const int kept : kKept)
    require_done(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, kept, 0, 0) == 0, "capabilities");
}

std::vector<fs::path> mount_points() {
  std::vector<fs::path> points;
  const std::unique_ptr<FILE, int (*)(FILE*)> table(setmntent("/proc/self/mounts", "r"), endmntent);
  while (const mntent* entry = table ? getmntent(table.get()) : nullptr)
    points.emplace_back(entry->mnt_dir);
  return points;
}

bool starts_with_path(const fs::path& path, const fs::path& start) {
  return std::ranges::mismatch(start, path).in1 == start.end();
}

/// A name under which `held` is found whatever has been mounted since, and that needs no quoting.
std::string path_of(const Descriptor& held) { return fmt::format("/proc/self/fd/{}", held.get()); }

Descriptor hold(const fs::path& path) { return Descriptor(open(path.c_str(), O_PATH | O_CLOEXEC)); }

class Overlays {
 public:
  Overlays(const fs::path& layers, const std::vector<std::string>& used)
      : layers_(hold(layers)), used_(used.begin(), used.end()) {}

  /// The kernel lays nothing over a folder with other mounts in it, so then its parts are covered.
  void cover(const fs::path& folder) {
    const auto is_used = [&](const fs::path& path) { return starts_with_path(path, folder); };
    const bool is_systems = one_of(folder.native(), {"/usr", "/etc", "/boot", "/run", "/snap"});
    if (one_of(folder.native(), {"/proc", "/sys", "/dev"}) ||
        (is_systems && std::ranges::none_of(used_, is_used)))
      return;
    if (folder != "/" && lay_over(folder)) return covered.push_back(folder);
    const auto is_inside = [&](const fs::path& point) {
      return point != folder && starts_with_path(point, folder);
    };
    if (std::ranges::none_of(mounts_, is_inside)) return;
    std::error_code unreadable;
    for (const auto& entry : fs::directory_iterator(folder, unreadable)) {
      if (fs::is_directory(entry.symlink_status(unreadable))) cover(entry.path());
    }
  }

  std::vector<std::string> covered;

 private:
  bool lay_over(const fs::path& folder) {
    const fs::path layer = fs::path(path_of(layers_)) / std::to_string(count_++);
    fs::create_directories(layer / "work");
    fs::create_directory(layer / "changes");
    // A folder of another owner or group cannot be copied up from here, so it is there already.
    for (const fs::path& path : used_) {
      if (starts_with_path(path, folder))
        fs::create_directories(layer / "changes" / path.lexically_relative(folder));
    }
    const Descriptor lower = hold(folder);
    // Without `volatile`, the end of each run would wait for the whole disk to be synced.
    const auto options = fmt::format("lowerdir={0},upperdir={1}/changes,workdir={1}/work,{2}",
                                     path_of(lower), layer.native(), "userxattr,volatile");
    const bool mounted =
        mount("overlay", folder.c_str(), "overlay", MS_NODEV, options.c_str()) == 0;
    // The kernel makes these with no mode bits, and then nobody but root could remove them.
    for (const auto& entry : fs::recursive_directory_iterator(layer / "work"))
      fs::permissions(entry, fs::perms::owner_all);
    return mounted;
  }

  Descriptor layers_;
  std::vector<fs::path> used_;
  std::vector<fs::path> mounts_ = mount_points();
  int count_ = 0;
};

}  // namespace

void enter_namespaces(const std::vector<std::string>& writable) {
  const auto user = geteuid();
  const auto group = getegid();
  require_done(unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC) == 0, "unshare");
  tell_kernel("/proc/self/setgroups", "deny");
  tell_kernel("/proc/self/uid_map", fmt::format("{0} {0} 1", user));
  tell_kernel("/proc/self/gid_map", fmt::format("{0} {0} 1", group));
  start_loopback();
  require_done(change_mount("/", {.propagation = MS_PRIVATE}, true), "mount");
  std::vector<std::string> present;
  std::ranges::copy_if(writable, std::back_inserter(present), is_present);
  for (const auto& path : present) bind_mount(path, path);
  require_done(change_mount("/", {.set = MountChange::kReadOnly | MountChange::kNoDevices}, true),
               "mount");
  for (const auto& path : present) {
    // Either is refused where the machine itself has set it, and then stays as it is outside.
    change_mount(path, {.clear = MountChange::kReadOnly}, false);
    change_mount(path, {.clear = MountChange::kNoDevices}, true);
  }
  keep_right_to_mount();
  fs::current_path(fs::current_path());
}

std::vector<std::string> cover_files(const std::string& layers,
                                     const std::vector<std::string>& writable,
                                     const std::vector<std::string>& used) {
  std::vector<std::pair<std::string, Descriptor>> real;
  for (const auto& path : writable) {
    if (is_folder(path)) real.emplace_back(path, hold(path));
  }
  fs::create_directories(layers);
  Overlays overlays(layers, used);
  overlays.cover("/");
  overlays.cover("/dev/shm");
  for (const auto& [path, held] : real) bind_mount(path_of(held), path);
  return overlays.covered;
}

void drop_capabilities() { set_capabilities(0); }

}  // namespace fxr
