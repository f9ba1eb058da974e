#include "cli/hints.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"

namespace fxr {
namespace {

/// The words from the first that starts a program, with `python` before a bare script.
std::vector<std::string> program_in(const std::vector<std::string>& words) {
  for (auto word = words.begin() + 1; word != words.end(); ++word) {
    if (word[-1].starts_with('-') && !one_of(word[-1], {"--json", "--accuracy"})) continue;
    const auto name = word->substr(word->rfind('/') + 1);
    if (name.ends_with(".py")) return {"python", *word};
    if (!name.starts_with("python") && !one_of(name, {"torchrun", "pytest"})) continue;
    return {word, std::find_if(word, words.end(), [](const std::string& later) {
              return one_of(later, {"-o", "--output", "--json"});
            })};
  }
  return {};
}

std::string output_in(const std::vector<std::string>& words) {
  const auto flag = std::ranges::find_if(words, [](const std::string& word) {
    return one_of(word, {"-o", "--output"});
  });
  return words.end() - flag > 1 ? flag[1] : "out";
}

}  // namespace

std::vector<std::string> flags_of(const CLI::App& command) {
  std::vector<std::string> flags;
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_group().empty()) continue;
    for (const auto& name : option->get_lnames()) flags.push_back("--" + name);
  }
  return flags;
}

std::string hint_for(const CLI::App& app, const std::vector<std::string>& words) {
  if (words.empty() || words[0].starts_with('-')) return "";
  std::vector<std::string> names;
  const CLI::App* command = nullptr;
  for (const CLI::App* known : app.get_subcommands({})) {
    names.push_back(known->get_name());
    if (names.back() == words[0]) command = known;
  }
  if (command == nullptr && (words[0].ends_with(".py") || words[0].starts_with("python")))
    return "To minify a program, run: fxreduce minify -o out -- python " +
           shell_quote(words[0].ends_with(".py") || words.size() == 1 ? words[0] : words[1]);
  if (command == nullptr)
    return fmt::format("There is no command {}. Did you mean {}?", words[0],
                       nearest(words[0], names));
  const auto program = program_in(words);
  const bool takes_program = one_of(words[0], {"minify", "check", "capture", "bisect"});
  for (const auto& word : words) {
    if (takes_program && program.size() > 1 && word == program[0]) break;
    const auto flag = word.substr(0, word.find('='));
    if (flag.starts_with("--") && command->get_option_no_throw(flag) == nullptr)
      return fmt::format("There is no flag {}. Did you mean {}?", flag,
                         nearest(flag, flags_of(*command)));
  }
  if (!takes_program || program.empty()) return "";
  const auto output =
      one_of(words[0], {"minify", "capture"}) ? "-o " + shell_quote(output_in(words)) + " " : "";
  return fmt::format("A program goes after --, as in: fxreduce {} {}-- {}", words[0], output,
                     shell_join(program));
}

}  // namespace fxr
