#include "cli/help.hpp"

#include "harness/base/text.hpp"

namespace fxr {
namespace {

class WithUsage : public CLI::Formatter {
 public:
  explicit WithUsage(std::vector<std::string> forms) : forms_(std::move(forms)) {}

  std::string make_usage(const CLI::App* app, std::string /*name*/) const override {
    const auto start = "fxreduce " + app->get_name() + " [OPTIONS] ";
    return "Usage: " + start + join(forms_, "\n       " + start) + "\n";
  }

 private:
  std::vector<std::string> forms_;
};

}  // namespace

bool has_effect(std::string_view key, std::string_view command) {
  if (command == "capture") return key == "timeout";
  if (command == "show") return one_of(key, {"save_dir", "allow_code"});
  if (command == "doctor") return one_of(key, {"python", "sandbox"});
  if (command == "check") return one_of(key, {"python", "timeout", "jobs", "runtime", "remedies"});
  if (key == "retries") return one_of(command, {"suite", "bisect"});
  const bool only_for_reducing =
      one_of(key, {"jobs", "budget", "explain_budget", "workaround_budget", "reduce", "simplify",
                   "keep_bundle", "keep_names", "sandbox", "runtime", "remedies"});
  return !only_for_reducing || one_of(command, {"minify", "suite"});
}

void set_usage(CLI::App& command, const std::vector<std::string>& forms) {
  command.formatter(std::make_shared<WithUsage>(forms));
}

}  // namespace fxr
