#include "harness/process/confine.hpp"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <iostream>

#include "harness/base/error.hpp"
#include "harness/base/json.hpp"
#include "harness/process/process.hpp"
#include "harness/process/view.hpp"

namespace fxr {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Confinement, writable, namespaces, read_only, landlock, view,
                                   layers, folder, gpu)

namespace {

// The kernel headers of the oldest systems that build this do not have these yet.
constexpr int kLandlockRefers = 2;
constexpr int kLandlockTruncates = 3;
constexpr int kLandlockScopes = 6;
constexpr std::uint64_t kAccessRefer = 1U << 13U;
constexpr std::uint64_t kAccessTruncate = 1U << 14U;
constexpr std::uint64_t kScopeSocketsAndSignals = 3;
constexpr int kFchmodat2 = 452;
constexpr int kSetxattrat = 463;
constexpr int kRemovexattrat = 466;

struct Ruleset {
  std::uint64_t files = 0;
  std::uint64_t network = 0;
  std::uint64_t scoped = 0;
};

/// A process whose writing Landlock restricts cannot mount, so in a view the mounts see to that.
void apply_landlock(const Confinement& confinement) {
  const int version = landlock_version();
  const std::uint64_t to_file =
      LANDLOCK_ACCESS_FS_WRITE_FILE | (version >= kLandlockTruncates ? kAccessTruncate : 0);
  // All rights from removing a folder to making a link are adjacent bits.
  const std::uint64_t to_folder =
      (2 * LANDLOCK_ACCESS_FS_MAKE_SYM - LANDLOCK_ACCESS_FS_REMOVE_DIR) |
      (version >= kLandlockRefers ? kAccessRefer : 0);
  const Ruleset handled{.files = confinement.view ? 0 : to_file | to_folder,
                        .scoped = version >= kLandlockScopes ? kScopeSocketsAndSignals : 0};
  if (handled.files == 0 && handled.scoped == 0) return;
  const Descriptor rules(
      static_cast<int>(syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0)));
  require_done(rules.get() >= 0, "Landlock");
  for (const auto& path : confinement.writable) {
    if (handled.files == 0) break;
    const Descriptor place(open(path.c_str(), O_PATH | O_CLOEXEC));
    const landlock_path_beneath_attr rule{
        .allowed_access = is_folder(path) ? handled.files : to_file, .parent_fd = place.get()};
    require_done(place.get() < 0 || syscall(SYS_landlock_add_rule, rules.get(),
                                            LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0,
                 "Landlock");
  }
  require_done(syscall(SYS_landlock_restrict_self, rules.get(), 0) == 0, "Landlock");
}

class CallFilter {
 public:
  CallFilter() : filter_(seccomp_init(SCMP_ACT_ALLOW)) {}
  ~CallFilter() { seccomp_release(filter_); }
  CallFilter(const CallFilter&) = delete;
  CallFilter& operator=(const CallFilter&) = delete;

  /// With an `error` of 0, the call does nothing and reports success.
  void answer(int call, int error, const std::vector<scmp_arg_cmp>& when = {}) {
    errno = -seccomp_rule_add_array(filter_, SCMP_ACT_ERRNO(error), call, when.size(), when.data());
    require_done(errno == 0, "seccomp");
  }
  void load() {
    errno = -seccomp_load(filter_);
    require_done(errno == 0, "seccomp");
  }

 private:
  scmp_filter_ctx filter_;
};

void forbid_the_network(const Confinement& confinement, CallFilter& filter) {
  constexpr int kTypeBits = 0xF;
  // A socket in the file system can be reached from any namespace, and CUDA needs one of its own.
  // So either there are no such sockets, or nothing can connect.
  const bool loopback = confinement.read_only && !confinement.gpu;
  for (scmp_datum_t family = 0; family < AF_MAX; ++family) {
    const bool allowed = loopback ? family == AF_INET || family == AF_INET6 || family == AF_NETLINK
                                  : family == AF_UNIX;
    if (!allowed) filter.answer(SCMP_SYS(socket), EACCES, {{0, SCMP_CMP_EQ, family, 0}});
  }
  filter.answer(SCMP_SYS(socket), EACCES, {{0, SCMP_CMP_GE, AF_MAX, 0}});
  // A datagram goes to any address with no connection, and a raw socket is a datagram one here.
  for (const scmp_datum_t type : {SOCK_DGRAM, SOCK_RAW}) {
    const std::vector<scmp_arg_cmp> local{{0, SCMP_CMP_EQ, AF_UNIX, 0},
                                          {1, SCMP_CMP_MASKED_EQ, kTypeBits, type}};
    if (!loopback) filter.answer(SCMP_SYS(socket), EACCES, local);
    filter.answer(SCMP_SYS(socketpair), EACCES, local);
  }
  if (!loopback) filter.answer(SCMP_SYS(connect), EACCES);
  // Its operations pass no filter.
  filter.answer(SCMP_SYS(io_uring_setup), ENOSYS);
}

void filter_calls(const Confinement& confinement) {
  const int version = confinement.landlock ? landlock_version() : 0;
  CallFilter filter;
  forbid_the_network(confinement, filter);
  // tgkill stays, since that is how a process aborts.
  if (version < kLandlockScopes) {
    for (const int call : {SCMP_SYS(kill), SCMP_SYS(tkill), SCMP_SYS(rt_sigqueueinfo),
                           SCMP_SYS(pidfd_send_signal), SCMP_SYS(ptrace)})
      filter.answer(call, EPERM);
  }
  // Landlock does not cover what is kept about a file, and read-only mounts do.
  if (!confinement.read_only) {
    for (const int call : {SCMP_SYS(chmod),        SCMP_SYS(fchmod),
                           SCMP_SYS(fchmodat),     kFchmodat2,
                           SCMP_SYS(chown),        SCMP_SYS(fchown),
                           SCMP_SYS(lchown),       SCMP_SYS(fchownat),
                           SCMP_SYS(utime),        SCMP_SYS(utimes),
                           SCMP_SYS(futimesat),    SCMP_SYS(utimensat),
                           SCMP_SYS(setxattr),     SCMP_SYS(lsetxattr),
                           SCMP_SYS(fsetxattr),    kSetxattrat,
                           SCMP_SYS(removexattr),  SCMP_SYS(lremovexattr),
                           SCMP_SYS(fremovexattr), kRemovexattrat})
      filter.answer(call, 0);
    if (version < kLandlockTruncates) filter.answer(SCMP_SYS(truncate), EACCES);
  }
  filter.load();
}

std::string cover(const Confinement& confinement, const std::string& layers,
                  const fs::path& folder) {
  std::vector<std::string> used;
  if (is_folder(folder)) used.push_back(fs::canonical(folder));
  return dump_json(cover_files(layers, confinement.writable, used));
}

}  // namespace

void require_done(bool done, const char* what) {
  if (!done) throw Unavailable(std::string(what) + ": " + std::strerror(errno));
}

int landlock_version() {
  const auto version =
      syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  return static_cast<int>(std::max<long>(version, 0));
}

std::vector<std::string> confining_words(const Confinement& confinement) {
  return {own_executable(), kConfineFlag, dump_json(confinement)};
}

void confine_and_run(const std::vector<std::string>& words) {
  const Confinement confinement = Json::parse(words.at(0));
  if (confinement.namespaces) enter_namespaces(confinement.writable);
  const bool forks_cover = confinement.view && confinement.layers.empty();
  if (forks_cover) {
    setenv("FXREDUCE_VIEW",
           dump_json(Json::array({own_executable(), kCoverFlag, words[0]})).c_str(), 1);
  } else if (confinement.view) {
    const auto here = fs::current_path();
    require_done(unshare(CLONE_NEWNS) == 0, "unshare");
    setenv("FXREDUCE_COVERED", cover(confinement, confinement.layers, confinement.folder).c_str(),
           1);
    fs::current_path(here);
  }
  if (confinement.read_only && !forks_cover) drop_capabilities();
  require_done(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "no_new_privs");
  if (confinement.landlock) apply_landlock(confinement);
  filter_calls(confinement);
  std::vector<char*> arguments;
  for (std::size_t i = 1; i < words.size(); ++i)
    arguments.push_back(const_cast<char*>(words[i].c_str()));
  arguments.push_back(nullptr);
  execvp(words.at(1).c_str(), arguments.data());
  throw Unavailable(words[1] + ": " + std::strerror(errno));
}

void cover_for_parent(const std::vector<std::string>& words) {
  std::cout << cover(Json::parse(words.at(0)), words.at(1), words.at(2)) << std::flush;
}

}  // namespace fxr
