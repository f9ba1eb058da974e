#pragma once

#include <map>
#include <set>

#include "harness/base/repro.hpp"
#include "harness/process/process.hpp"

namespace fxr {

/// Where the result of an earlier run waits until there is a new one.
inline constexpr const char* kEarlierResult = "earlier-result";

/// The one owner of a folder that a command writes to. It locks the folder, and replaces or removes
/// only files that fxreduce wrote and nobody has changed since. Names are relative to the folder.
class OutputFolder {
 public:
  /// Throws InputError if another run has the folder, or if one of `names`, which the command may
  /// write, is a user's file or holds one of `inputs`. It changes nothing that is there.
  OutputFolder(fs::path path, const std::vector<std::string>& names,
               std::vector<fs::path> inputs = {});
  ~OutputFolder();
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;

  [[nodiscard]] const fs::path& path() const { return path_; }
  /// Whether there is such a file, and it is ours.
  [[nodiscard]] bool holds(const std::string& name) const;
  /// Throws InputError if `name` is there, and is not ours to replace.
  void require_free(const std::string& name) const;

  /// Each replaces a file in one step.
  void write(const std::string& name, std::string_view content);
  /// The same, for a file that only its owner may read.
  void write_private(const std::string& name, std::string_view content);
  void stream(const std::string& name, const Writer& writer);
  /// Writes `inside`/repro.py and its files, and removes those of the one before it.
  void write_repro(const Repro& repro, const fs::path& inside = {});

  /// Removes `name`, or what lies under it, as far as it is ours.
  void remove(const std::string& name);
  /// Clears the folder of what an earlier `minify` or `check` left, but for `kept` and the inputs.
  /// If that includes a repro, it all moves to kEarlierResult.
  void set_aside(const std::set<std::string>& kept = {});

 private:
  void lock();
  void read_manifest();
  void note(const std::string& name, const std::string& mark);
  [[nodiscard]] std::vector<std::string> our_files(const std::string& under) const;
  [[nodiscard]] bool holds_input(const std::string& name) const;
  void remove_file(const std::string& name);

  fs::path path_;
  std::vector<fs::path> inputs_;
  bool was_there_;
  Descriptor lock_;
  std::map<std::string, std::set<std::string>> marks_;  ///< of each content that a name has had
  std::vector<std::string> inherited_;  ///< files of the first release, not yet in the manifest
  std::map<fs::path, std::set<std::string>> beside_repro_;
};

/// Removes what fxreduce has written to a folder, and the folder if that was all.
void remove_output(const fs::path& folder);

}  // namespace fxr
