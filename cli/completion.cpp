#include "cli/completion.hpp"

#include <fmt/format.h>

#include "cli/hints.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

/// Where it offers nothing, the shell completes file names.
constexpr std::string_view kBash = R"sh(_fxreduce() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} offered= at
  COMPREPLY=()
  for ((at = 1; at < COMP_CWORD; at++)); do
    [[ ${{COMP_WORDS[at]}} == -- ]] || continue
    ((at + 1 == COMP_CWORD)) && COMPREPLY=($(compgen -c -- "$word"))
    return 0
  done
  if ((COMP_CWORD == 1)); then
    offered='{}'
  elif [[ $word == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{}    esac
  fi
  COMPREPLY=($(compgen -W "$offered" -- "$word"))
  return 0
}}
complete -o default -F _fxreduce fxreduce
)sh";

std::string for_bash(const CLI::App& app) {
  std::vector<std::string> names;
  std::string cases;
  for (const CLI::App* command : app.get_subcommands({})) {
    names.push_back(command->get_name());
    cases +=
        fmt::format("      {}) offered='{}' ;;\n", names.back(), join(flags_of(*command), " "));
  }
  return fmt::format(fmt::runtime(kBash), join(names, " "), cases);
}

std::string for_fish(const CLI::App& app) {
  std::string out;
  for (const CLI::App* command : app.get_subcommands({})) {
    out += fmt::format("complete -c fxreduce -f -n __fish_use_subcommand -a {} -d {}\n",
                       command->get_name(), shell_quote(command->get_description()));
    for (const auto& flag : flags_of(*command)) {
      out += fmt::format("complete -c fxreduce -n '__fish_seen_subcommand_from {}' -l {} -d {}\n",
                         command->get_name(), flag.substr(2),
                         shell_quote(command->get_option(flag)->get_description()));
    }
  }
  return out;
}

}  // namespace

std::string completion_script(const CLI::App& app, const std::string& shell) {
  if (shell == "fish") return for_fish(app);
  return (shell == "zsh" ? "autoload -U +X compinit bashcompinit && compinit && bashcompinit\n"
                         : "") +
         for_bash(app);
}

}  // namespace fxr
