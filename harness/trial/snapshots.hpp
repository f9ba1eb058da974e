#pragma once

#include <map>

#include "harness/verdict/verdict.hpp"

namespace fxr {

/// An exception that came out of a call of compiled code, or out of a part of one.
struct CallError {
  Verdict verdict{};
  std::int64_t time = 0;
  bool from_compiler = false;  ///< and not from the user's code, as it ran between graphs
  bool in_backward = false;
  bool uncaught = false;  ///< it went on to end its process, or to fail its test
  std::string test{};     ///< that was running
};

/// One call of compiled code, as the worker's capture/snapshots.py has saved it in a bundle.
struct Snapshot {
  std::string id;
  fs::path file{};
  std::string process{};
  std::string within{};    ///< the outermost call, if this is of a function inside that
  std::string function{};  ///< `torch.compile`, `torch.export.export`, or none for a plain test
  std::int64_t time = 0;
  std::size_t number = 0;  ///< which of its process's outermost calls it is, from 1
  std::size_t positional = 0;
  std::vector<std::string> keywords{};
  std::vector<std::string> earlier{};         ///< calls that compiled the same code
  std::vector<std::string> state{};           ///< statements that put torch as it was
  std::vector<std::string> imports{};         ///< the libraries that it needs
  std::map<std::string, fs::path> sources{};  ///< the user's files, and their saved copies
  Frames stack{};                             ///< from which it was made
  std::optional<Frame> compiled_at{};
  bool grad = false;
  bool cuda = false;
  bool in_thread = false;
  bool fullgraph = false;
  bool is_test = false;  ///< it is of a whole test, as that began
  std::string damage{};  ///< why it cannot be made again, if it cannot
  std::optional<CallError> error{};
};

/// In the order that they were taken.
using Snapshots = std::vector<Snapshot>;

/// A file that cannot be read is left out, with a line in `warnings`.
Snapshots read_snapshots(const fs::path& bundle, std::vector<std::string>& warnings);

/// Null if there is none.
const Snapshot* find_snapshot(const Snapshots& all, const std::string& id);

}  // namespace fxr
