#pragma once

#include <functional>

#include "cli/workflows/bisect/installer.hpp"

namespace fxr {

/// Installed releases of torch. Each is there whole or not at all, and runs can share them.
class ReleaseCache {
 public:
  ReleaseCache(Installer& installer, Workspace& workspace);

  [[nodiscard]] const fs::path& path() const { return root_; }
  [[nodiscard]] bool has(const std::string& version) const;
  /// An interpreter that finds this release first, and then the packages of the installer's own
  /// Python. It installs the release if need be. Throws Unavailable.
  std::string python_for(const std::string& version);

 private:
  /// Unless `folder` is there, has `fill` make it at the first path, with the second for scratch.
  void make_once(const fs::path& folder,
                 const std::function<void(const fs::path&, const fs::path&)>& fill);

  Installer& installer_;
  Workspace& workspace_;
  fs::path root_;
};

/// What installing a release takes, in GB, as is usual for its kind of build. Neither pip nor uv
/// can tell without downloading it.
struct Footprint {
  double download = 0;
  double disk = 0;
};
Footprint usual_footprint(const std::string& version);

}  // namespace fxr
