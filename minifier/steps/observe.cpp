#include "minifier/steps/observe.hpp"

namespace fxr {

Captured capture_into(CaptureOptions options, const OutputFolder& folder, Workspace& workspace,
                      const std::function<void()>& make_way) {
  require_room_for_bundle(options.bundle);
  // In the same folder, since a bundle can be too large to copy or for the temporary folder.
  const auto bundle = std::exchange(options.bundle, folder.path() / ".fxreduce-capture");
  try {
    Capture capture(options, workspace);
    Captured captured{.ending = capture.wait(), .end = capture.end()};
    captured.took_place =
        !captured.ending.failed() || captured.end.compiled || has_graphs(options.bundle);
    if (captured.took_place) make_way();
    if (captured.took_place || !is_bundle(bundle)) move_bundle(options.bundle, bundle);
    remove_bundle(options.bundle);
    return captured;
  } catch (...) {
    remove_bundle(options.bundle);
    throw;
  }
}

}  // namespace fxr
