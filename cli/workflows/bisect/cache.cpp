#include "cli/workflows/bisect/cache.hpp"

#include <fmt/format.h>
#include <sys/file.h>

#include "cli/workflows/bisect/tool.hpp"
#include "harness/base/error.hpp"
#include "harness/base/hash.hpp"
#include "harness/base/json.hpp"
#include "harness/base/progress.hpp"
#include "harness/base/text.hpp"
#include "harness/process/cooperation.hpp"

namespace fxr {
namespace {

Descriptor wait_for_lock(const fs::path& file) {
  Descriptor lock(file);
  for (bool told = false; flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;) {
    if (!std::exchange(told, true)) say("waiting for another fxreduce that is installing torch");
    pause_briefly();
  }
  return lock;
}

/// A folder that starts empty, even after a run that was killed, and goes with this object.
class Staging {
 public:
  explicit Staging(fs::path path) : path_(std::move(path)) {
    fs::remove_all(path_);
    make_directory(path_ / "scratch");
  }
  ~Staging() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace

ReleaseCache::ReleaseCache(Installer& installer, Workspace& workspace)
    : installer_(installer),
      workspace_(workspace),
      root_(cache_directory() / "releases" / installer.base().abi) {}

bool ReleaseCache::has(const std::string& version) const { return is_folder(root_ / version); }

void ReleaseCache::make_once(const fs::path& folder,
                             const std::function<void(const fs::path&, const fs::path&)>& fill) {
  if (is_folder(folder)) return;
  make_directory(root_);
  const Descriptor lock = wait_for_lock(root_ / ".lock");
  if (is_folder(folder)) return;
  const Staging staging(root_ / ".partial");
  fill(staging.path() / "new", staging.path() / "scratch");
  fs::rename(staging.path() / "new", folder);
}

std::string ReleaseCache::python_for(const std::string& version) {
  const auto release = root_ / version;
  make_once(release, [&](const fs::path& fresh, const fs::path& scratch) {
    say(fmt::format("installing torch {} with {}", version, installer_.name()));
    installer_.install(version, fresh / "packages", scratch);
  });
  const PythonFacts& base = installer_.base();
  auto sites = base.sites;
  sites.insert(sites.begin(), release / "packages");
  std::string path_file;
  for (const auto& site : sites)
    path_file += fmt::format("import site; site.addsitedir({})\n", Json(site).dump());
  const auto venv = release / ("env-" + digest(base.python + path_file).substr(0, 8));
  // Its interpreter is a link, which dangles once the user's Python has been removed.
  if (is_folder(venv) && !is_file(venv / "bin/python")) fs::remove_all(venv);
  make_once(venv, [&](const fs::path& fresh, const fs::path&) {
    const auto ran =
        run_tool({.command = {base.python, "-m", "venv", "--without-pip", fresh}}, workspace_);
    if (!ran.exit.ok())
      throw Unavailable(
          fmt::format("{} cannot make a virtual environment:\n{}", base.python, ran.complaint()));
    write_file(fresh / base.library / "fxreduce.pth", path_file);
  });
  return venv / "bin/python";
}

Footprint usual_footprint(const std::string& version) {
  if (contains(version, "+cpu")) return {.download = 0.2, .disk = 1};
  if (contains(version, "+rocm")) return {.download = 5, .disk = 15};
  return {.download = 3, .disk = 6};
}

}  // namespace fxr
