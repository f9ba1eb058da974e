#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/graph/runnable.hpp"
#include "harness/graph/store.hpp"

namespace fxr {

struct ReadOptions {
  TensorStore& store;
  fs::path save_dir{};      ///< where the user says the script's data is
  bool allow_code = false;  ///< the input is trusted: its kernels stay, and no allow-list applies
};

/// A call of a graph that has had its inputs saved, since something happened in it.
struct Incident {
  std::int64_t step = 0;  ///< how often the compiled function had been called before
  std::int64_t time = 0;  ///< to order incidents by
};

/// One graph of an input, and what the input says about it.
struct Entry {
  Runnable runnable{};
  std::string label{};
  std::string check_str{};              ///< text that the failure's message must hold
  std::optional<std::size_t> parent{};  ///< the torch-level entry that this ATen one came from
  bool suspect = false;                 ///< it was compiling or running when its program failed
  std::string id{};                     ///< in a bundle
  std::int64_t lost_call = 0;       ///< in a bundle: the call that failed, if its inputs are lost
  std::string raised{};             ///< in a bundle: the type of exception that came out of it
  bool gave_nan = false;            ///< in a bundle: one of its results held a NaN
  bool called_again = false;        ///< in a bundle
  bool compared = false;            ///< in a bundle: each of its calls was compared with eager
  std::optional<Incident> wrong{};  ///< its first call that differed from eager
  std::optional<Incident> nan{};    ///< its first call that gave a NaN
  std::string snapshot{};           ///< in a bundle: the call that it is a part of
  double timeout = 0;               ///< the limit that a repro.py of a hang holds
};

/// What a reader found.
struct Loaded {
  std::string format{};
  std::vector<Entry> entries{};
  std::vector<std::string> warnings{};
  std::string lost_suspect{};  ///< in a bundle: why a graph that was a suspect is not an entry

  void warn(const std::string& message) {
    constexpr std::size_t kMostWarnings = 100;
    if (warnings.size() < kMostWarnings) add_once(warnings, message);
  }
};

/// A file that holds no graph, but a program that compiles something.
struct IsAProgram : InputError {
  IsAProgram(const std::string& file, std::string text)
      : InputError(
            file,
            "this is an ordinary program, not a graph, so it has to be run. If you trust it, "
            "pass --allow-code to minify, or run: fxreduce minify -o out -- python " +
                (file.ends_with(".py") ? shell_quote(file) : "app.py")),
        program(std::move(text)) {}
  std::string program;
};

/// Adds a setting from a file to `context` if the allow-list passes it, and warns if it refuses.
void admit_config(Context& context, const std::string& key, const Arg& value,
                  const std::string& place, const ReadOptions& options, Loaded& loaded);
/// `field` says whether `name` is ours or torch.compile's. Only those that it runs are admitted.
void admit_backend(Context& context, std::string_view Backend::*field, const std::string& name,
                   const std::string& place, Loaded& loaded);
void admit_env(Context& context, const std::string& name, const std::string& value,
               const std::string& place, const ReadOptions& options, Loaded& loaded);

}  // namespace fxr
