#include "harness/base/migration.hpp"

#include "harness/base/text.hpp"

namespace fxr {
namespace {

/// A stack was stored as the text of a traceback, with any other detail after it.
void split_stack(Json& verdict) {
  const std::string stack = verdict.value("stack", "");
  Json frames = Json::array();
  std::string detail;
  for (const auto line : lines(stack)) {
    const auto parts = split(line, '"');
    const auto words = split(parts.back(), ' ');
    if (detail.empty() && line.starts_with("  File \"") && parts.size() == 3 && words.size() >= 5) {
      const auto number = to_integer(words[2].substr(0, words[2].size() - 1)).value_or(0);
      frames.push_back(Json::array({parts[1], number, words[4], ""}));
    } else if (detail.empty() && !frames.empty() && line.starts_with("    ")) {
      frames.back()[3] = trim(line);
    } else {
      detail.append(line).push_back('\n');
    }
  }
  verdict.update({{"frames", frames}, {"detail", detail}});
}

/// The fair test of a wrong result was stored as a sentence of its message.
void split_fair_test(Json& verdict) {
  const std::string message = verdict.value("message", "");
  const auto first = split(first_line(message), ' ');
  const auto at = message.rfind("\nassert_close shows it in the ");
  if (first.size() == 11 && contains(first_line(message), " is an alias of input ")) {
    verdict["fair_test"] = {{"what", "alias"},
                            {"output", to_integer(first[4]).value_or(0)},
                            {"input", to_integer(first[10]).value_or(0)}};
  } else if (at != std::string::npos) {
    const auto words = split(std::string_view(message).substr(at + 1), ' ');
    if (words.size() == 9)
      verdict["fair_test"] = {{"what", words[5]}, {"tolerance", to_real(words[8]).value_or(0)}};
  }
  verdict["message"] = message.substr(0, at);
}

void migrate_verdict(Json& verdict) {
  if (!verdict.is_object() || verdict.contains("frames")) return;
  split_stack(verdict);
  split_fair_test(verdict);
}

/// The first release stored only how the whole command had ended.
Json program_that_ended_so(const Json& ending) {
  const std::string signal = ending.value("signal", "");
  const int code = ending.value("exit_code", 0);
  Json verdict{{"outcome", "pass"}, {"phase", ""},     {"signal", signal}, {"exception", ""},
               {"message", ""},     {"signature", ""}, {"seconds", 0}};
  if (ending.value("timed_out", false)) {
    verdict.update({{"outcome", "timeout"}, {"signature", "timeout"}});
  } else if (!signal.empty()) {
    verdict.update({{"outcome", "crash"}, {"signature", signal}});
  } else if (code != 0) {
    verdict.update({{"outcome", "exception"},
                    {"exception", "SystemExit"},
                    {"message", std::to_string(code)},
                    {"signature", "SystemExit: #"}});
  }
  return {{"verdict", verdict},
          {"argv", Json::array()},
          {"cwd", ""},
          {"compiled", true},
          {"cuda", true}};
}

}  // namespace

Json migrated_journal_header(Json header) {
  if (!header.value("setup", Json()).is_string()) return header;
  // The first release had one time limit, in the setup. Now each entry has its own.
  std::string setup = header.at("setup");
  const auto start = setup.find(", timeout ");
  const auto end = setup.find(", memory ");
  if (start < end && end != std::string::npos) header["setup"] = setup.erase(start, end - start);
  return header;
}

Json migrated_journal_entry(Json entry) {
  if (!entry.contains("limit")) entry["limit"] = entry.at("seconds");
  migrate_verdict(entry);
  return entry;
}

Json migrated_bundle_ending(Json ending) {
  if (!ending.is_object() || ending.empty()) return ending;
  if (!ending.value("program", Json()).is_object())
    ending["program"] = program_that_ended_so(ending);
  Json& program = ending["program"];
  migrate_verdict(program["verdict"]);
  program.emplace("interrupted", false);
  program.emplace("process", "");
  program.emplace("python", "");
  program.emplace("processes", Json::array());
  program.emplace("time", Json::array({0, 0}));
  return ending;
}

}  // namespace fxr
