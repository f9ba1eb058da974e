#include <fmt/format.h>

#include "minifier/symptoms/symptom.hpp"

namespace fxr {
namespace {

ScriptCheck check_for_slow_compile(const Occurrence& occurrence) {
  const auto [base, each] = occurrence.allowance;
  // A first compile makes the imports, which would otherwise count. A cache would hide the rest.
  return {.prologue =
              "import time, torch._inductor.config\n"
              "torch._inductor.config.force_disable_caches = True\n"
              "torch.compile(lambda x: x + 1, backend='aot_eager')(torch.ones(1))\n"
              "compile_clock = time.process_time()\n",
          .epilogue = fmt::format(
              "ops = torch._dynamo.utils.counters['stats']['calls_captured']\n"
              "assert time.process_time() - compile_clock < {} + {} * ops, 'slow for its size'\n",
              base, each)};
}

std::string cause_of_slow_compile(const Occurrence& occurrence, const Locations& /*locations*/) {
  return fmt::format("Its compile takes {}.", occurrence.message);
}

Fixes fixes_for_slow_compile(const Occurrence& occurrence, const Locations& locations) {
  Fixes all;
  for (Amendment& change :
       compile_with("dynamic", "False", "each new shape is compiled anew", locations))
    all.push_back({std::move(change)});
  for (const Setting& setting : known_settings(occurrence.under_inductor, false)) {
    if (setting.reach != Setting::Reach::Wide) continue;
    for (Amendment& change : change_setting(setting, locations)) {
      change.files.clear();
      all.push_back({std::move(change)});
    }
  }
  return all;
}

}  // namespace

const Symptom kSlowCompile{.name = "slow-compile",
                           .noun = "slow compile",
                           .has_stage = true,
                           .check = check_for_slow_compile,
                           .cause = cause_of_slow_compile,
                           .fixes = fixes_for_slow_compile};

}  // namespace fxr
