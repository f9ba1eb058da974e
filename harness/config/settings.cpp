#include "harness/config/settings.hpp"

#include <fmt/format.h>

#include <cmath>

#include "harness/base/error.hpp"
#include "harness/base/progress.hpp"
#include "harness/base/text.hpp"
#include "harness/config/yaml.hpp"
#include "harness/graph/allow.hpp"

namespace fxr {
namespace {

using Text = const std::string&;

[[noreturn]] void reject(Text text, std::string_view wanted) {
  throw Malformed(fmt::format("expected {}, found {}", wanted, yaml_string(text)));
}

bool as_flag(Text text) {
  if (const auto value = to_flag(text)) return *value;
  reject(text, "true or false");
}

std::string as_choice(Text text, const std::vector<std::string>& choices) {
  auto word = lower(trim(text));
  if (const auto truth = to_flag(word); truth && std::ranges::count(choices, "on") > 0)
    word = *truth ? "on" : "off";
  if (std::ranges::count(choices, word) == 0) reject(text, "one of " + join(choices, ", "));
  return word;
}

std::int64_t as_count(Text text, std::int64_t least, std::int64_t most) {
  const auto value = to_integer(trim(text));
  if (!value || *value < least || *value > most)
    reject(text, fmt::format("a whole number from {} to {}", least, most));
  return *value;
}

/// A number that is not negative, times the scale of the unit after it.
double as_quantity(Text text, const std::map<std::string, double>& units, std::string_view wanted) {
  const auto word = lower(trim(text));
  const auto end = word.find_last_of("0123456789.") + 1;
  const auto number = to_real(word.substr(0, end));
  const auto unit = units.find(std::string(trim(word.substr(end))));
  if (!number || unit == units.end() || !(*number >= 0 && *number * unit->second < 1e18))
    reject(text, wanted);
  return *number * unit->second;
}

double as_seconds(Text text, bool may_be_zero = false) {
  constexpr std::string_view kWanted = "a time such as 30, 90s, 5m or 1h";
  const double seconds =
      as_quantity(text, {{"", 1}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}}, kWanted);
  if (seconds == 0 && !may_be_zero) reject(text, kWanted);
  return seconds;
}

std::int64_t as_bytes(Text text) {
  constexpr double kMebi = 1 << 20;
  constexpr std::string_view kWanted = "a size such as 512M or 8G";
  const double bytes = as_quantity(text,
                                   {{"", kMebi},
                                    {"m", kMebi},
                                    {"mb", kMebi},
                                    {"mib", kMebi},
                                    {"g", kMebi * 1024},
                                    {"gb", kMebi * 1024},
                                    {"gib", kMebi * 1024}},
                                   kWanted);
  if (bytes < kMebi) reject(text, kWanted);
  return std::llround(bytes);
}

void add_import(Settings& settings, Text given) {
  const bool file = given.ends_with(".py");
  if (file && !is_file(given)) throw Malformed("there is no file " + given);
  if (file) settings.import_folders.push_back(fs::absolute(given).parent_path());
  const std::string module = file ? fs::path(given).stem().string() : given;
  if (!std::ranges::all_of(split(module, '.'), is_identifier))
    reject(module, "a module name, such as mylib.ops");
  add_once(settings.imports, module);
}

std::vector<std::string> backend_names() {
  std::vector<std::string> names;
  for (const Backend& backend : backends()) names.emplace_back(backend.name);
  return names;
}

void set_device(Settings& settings, Text device) {
  if (!allowed_device(device)) reject(device, "a device, such as cpu or cuda");
  settings.device = device;
}

}  // namespace

std::string Option::flag() const { return "--" + replace_all(key, "_", "-"); }

const std::vector<Option>& options() {
  using S = Settings&;
  static const std::vector<Option> all{
      {"python", "", "PATH", "The interpreter whose torch is tested",
       [](S s, Text t) { s.python = t; }},
      {"backend", "", "NAME", "One of " + join(backend_names(), ", "),
       [](S s, Text t) {
         s.backend = find_backend(&Backend::name, as_choice(t, backend_names()));
       }},
      {"after", "TORCHDYNAMO_REPRO_AFTER", "STAGE",
       "Take the graph after dynamo or after aot (default: auto)",
       [](S s, Text t) {
         s.after = as_choice(t, {"auto", "dynamo", "aot"});
       }},
      {"device", "", "DEVICE", "Move the graph to this device", set_device},
      {"accuracy", "", "", "Look for wrong results",
       [](S s, Text t) {
         s.accuracy = as_choice(t, {"auto", "on", "off", "strict"});
       }},
      {"tolerance", "", "NUMBER", "Relative and absolute tolerance (default: 0.001)",
       [](S s, Text t) {
         s.tolerance = as_quantity(t, {{"", 1}}, "a number such as 0.001");
       }},
      {"fp64", "", "BOOL",
       "Forgive differences that an fp64 run shows to be rounding (default: true)",
       [](S s, Text t) { s.fp64 = as_flag(t); }},
      {"ignore_non_fp", "TORCHDYNAMO_REPRO_IGNORE_NON_FP", "",
       "Compare floating-point results only", [](S s, Text t) { s.ignore_non_fp = as_flag(t); }},
      {"forward_only", "TORCHDYNAMO_REPRO_FORWARD_ONLY", "", "Run no backward pass",
       [](S s, Text t) { s.forward_only = as_flag(t); }},
      {"timeout", "", "SECONDS", "A trial that takes longer has hung (default: 300)",
       [](S s, Text t) { s.timeout = as_seconds(t); }},
      {"memory", "", "SIZE", "Memory for one trial, as in 8G (default: half of the machine's)",
       [](S s, Text t) { s.memory = as_bytes(t); }},
      {"jobs", "", "N", "Trials at once (default: one for each core)",
       [](S s, Text t) { s.jobs = as_count(t, 1, 1024); }},
      {"seed", "", "N", "Seed for inputs that have no saved data",
       [](S s, Text t) { s.seed = as_count(t, 0, INT32_MAX); }},
      {"budget", "", "SECONDS", "Stop searching after this long, and keep the best result",
       [](S s, Text t) { s.budget = as_seconds(t); }},
      {"explain_budget", "", "SECONDS",
       "Time for finding the backend and pass at fault (default: 20)",
       [](S s, Text t) { s.explain_budget = as_seconds(t, true); }},
      {"workaround_budget", "", "SECONDS",
       "Time for finding a workaround; 0 for none (default: 120, or ten runs of the program)",
       [](S s, Text t) { s.workaround_budget = as_seconds(t, true); }},
      {"reduce", "", "BOOL", "With false, write the failing graph whole (default: true)",
       [](S s, Text t) { s.reduce = as_flag(t); }},
      {"simplify", "", "BOOL", "Also shrink shapes, values and settings (default: true)",
       [](S s, Text t) { s.simplify = as_flag(t); }},
      {"keep_names", "", "", "Leave your own names in repro.py and report.md",
       [](S s, Text t) { s.keep_names = as_flag(t); }},
      {"keep_bundle", "", "", "Keep a program's captured graphs even if none fails",
       [](S s, Text t) { s.keep_bundle = as_flag(t); }},
      {"guard_memory", "", "", "End each CPU tensor at a guard page",
       [](S s, Text t) {
         s.guard_memory = as_choice(t, {"auto", "on", "off"});
       }},
      {"match", "", "REGEX", "Count only failures whose message, stack or output matches",
       [](S s, Text t) { s.match = t; }},
      {"check_str", "", "TEXT", "Count only failures whose message, stack or output holds this",
       [](S s, Text t) { s.check_str = t; }},
      {"save_dir", "", "DIR", "Where the script's saved tensors are",
       [](S s, Text t) { s.save_dir = t; }},
      {"import", "", "MODULE",
       "Import a module or .py file that defines custom ops; may be repeated", add_import},
      {"allow_code", "", "", "Run the code in the input: Triton kernels, or a pasted program",
       [](S s, Text t) { s.allow_code = as_flag(t); }},
      {"sandbox", "", "NAME",
       "What confines further runs of a program: bubblewrap, landlock or off (default: the best "
       "that "
       "works)",
       [](S s, Text t) {
         s.sandbox = as_choice(t, {"auto", "bubblewrap", "landlock", "off"});
       }},
      {"runtime", "", "NAME",
       "What runs a scenario: model, trees, raw or raw-tensor-only (default: trees with a GPU, "
       "else model)",
       [](S s, Text t) {
         s.runtime = as_choice(t, {"auto", "model", "trees", "raw", "raw-tensor-only"});
       }},
      {"remedies", "", "BOOL", "Try remedies for a scenario's stale read (default: true)",
       [](S s, Text t) { s.remedies = as_flag(t); }},
      {"retries", "", "N",
       "Reruns of a suite case whose result is not the expected one (default: 2)",
       [](S s, Text t) { s.retries = as_count(t, 0, 100); }},
  };
  return all;
}

void apply_settings(const Settings& settings, Runnable& runnable) {
  Context& context = runnable.context;
  if (settings.backend != nullptr) context.backend = settings.backend;
  if (settings.after == "dynamo") context.level = Level::Torch;
  if (!settings.device.empty()) retarget(runnable.graph, settings.device);
  if (move_to_first_card(runnable.graph) > 1)
    warn("the graph is spread over several GPUs; all of it is put on one");
  if (settings.device == "cpu") move_autocast_to_cpu(context.modes);
  Accuracy& accuracy = context.accuracy;
  if (settings.accuracy != "auto") {
    accuracy.check = settings.accuracy != "off";
    accuracy.strict = settings.accuracy == "strict";
  }
  accuracy.tolerance = settings.tolerance.value_or(accuracy.tolerance);
  accuracy.fp64 = settings.fp64.value_or(accuracy.fp64);
  accuracy.ignore_non_fp =
      settings.ignore_non_fp.value_or(accuracy.ignore_non_fp) && !accuracy.strict;
  if (settings.forward_only || context.backend->runs_in_cpp) context.backward = false;
  if (settings.guard_memory != "auto") context.guard_memory = settings.guard_memory == "on";
  context.imports = settings.imports;
  for (const auto& [key, value] : settings.torch_config) context.config[key] = value;
}

std::int64_t size_in_bytes(const std::string& text, const std::string& place) try {
  return as_bytes(text);
} catch (const Malformed& fault) {
  throw InputError(place, fault.what());
}

}  // namespace fxr
