#include "minifier/workaround/locations.hpp"

#include <boost/range/adaptor/reversed.hpp>
#include <set>

#include "harness/base/text.hpp"

namespace fxr {
namespace {

constexpr std::size_t kMostGuiltyLines = 5;

/// Of `file:line: code`.
Place place_in(std::string_view source, const fs::path& cwd) {
  const auto head = source.substr(0, source.find(": "));
  const auto colon = std::min(head.rfind(':'), head.size());
  const auto line = to_integer(head.substr(std::min(colon + 1, head.size()))).value_or(0);
  return {fs::weakly_canonical(cwd / head.substr(0, colon)), static_cast<std::size_t>(line)};
}

/// The names and operators of a line.
std::set<std::string> tokens_of(std::string_view line) {
  std::set<std::string> tokens;
  std::string word;
  for (const char c : std::string(line.substr(0, line.find('#'))) + " ") {
    if (is_word(c)) {
      word += c;
      continue;
    }
    if (!one_of(word, {"", "return", "torch", "self"})) tokens.insert(word);
    word.clear();
    if (contains("+-*/%@<>[", {&c, 1})) tokens.emplace(1, c);
  }
  return tokens;
}

/// How much of some line in the repro's functions is still to be found in `line`.
double likeness(std::string_view line, const std::string& script) {
  const auto ours = tokens_of(line);
  double best = 0;
  for (const auto kept : lines(script)) {
    if (!kept.starts_with(' ') && !contains(kept, "lambda")) continue;
    const auto theirs = tokens_of(kept);
    const auto shared = static_cast<double>(
        std::ranges::count_if(theirs, [&](const auto& token) { return ours.contains(token); }));
    best = std::max(best, shared * shared / static_cast<double>(ours.size() + theirs.size() + 1));
  }
  return best;
}

void add_once(auto& all, const auto& one) {
  if (std::ranges::count(all, one) == 0) all.push_back(one);
}

Place place_of(const Json& frame, const fs::path& cwd) {
  return {fs::weakly_canonical(cwd / frame.at("code").at(0).get<std::string>()), frame.at("line")};
}

void add_traced_lines(const Json& traced, const std::string& script, const fs::path& cwd,
                      Locations& locations) {
  std::multimap<double, Place, std::greater<>> by_likeness;
  for (const auto& [name, numbers] : traced.items()) {
    const auto path = fs::weakly_canonical(cwd / name);
    const SourceFile* file = is_users_file(path) ? locations.files.find(path) : nullptr;
    if (file == nullptr) continue;
    add_once(locations.own, path);
    for (const std::size_t number : numbers) {
      const Syntax* statement = file->statement_at(number);
      if (statement != nullptr && !statement->is("FunctionDef"))
        by_likeness.emplace(likeness(file->line(number), script), Place{path, number});
    }
  }
  for (const auto& entry : by_likeness) {
    if (locations.guilty.size() < kMostGuiltyLines) add_once(locations.guilty, entry.second);
  }
}

}  // namespace

std::string line_to_blame(const Result& result, const ProgramRun& end) {
  for (const auto& origin : boost::adaptors::reverse(result.origins)) {
    if (is_users_file(place_in(origin.second, end.cwd).file)) return origin.second;
  }
  return users_line(end.verdict);
}

void add_locations(const Result& result, const std::string& script, const Json& found,
                   const ProgramRun& end, Locations& locations) {
  const auto listed = [&](const char* key) { return found.value(key, Json::array()); };
  for (const auto& origin : boost::adaptors::reverse(result.origins))
    add_once(locations.guilty, place_in(origin.second, end.cwd));
  const Json stopped = listed("stopped_in");
  for (auto frame = stopped.rbegin(); frame != stopped.rend(); ++frame)
    add_once(locations.guilty, place_of(*frame, end.cwd));
  locations.guilty.resize(std::min(locations.guilty.size(), kMostGuiltyLines - 1));
  if (is_users_file(locations.script)) locations.own.push_back(locations.script);
  // The latest call, and the innermost frame, are the nearest to the failure.
  const Json stacks = listed("stacks");
  for (auto stack = stacks.rbegin(); stack != stacks.rend(); ++stack) {
    for (auto frame = stack->rbegin(); frame != stack->rend(); ++frame) {
      const Place place = place_of(*frame, end.cwd);
      if (!is_users_file(place.file)) continue;
      add_once(locations.calls, place);
      add_once(locations.own, place.file);
    }
  }
  add_traced_lines(found.value("traced", Json::object()), script, end.cwd, locations);
  // Under a test runner, the first of the user's files to run is the test's.
  if (!is_users_file(locations.script))
    locations.script = locations.calls.empty() ? fs::path() : locations.calls.back().file;
  locations.fullgraph = found.value("fullgraph", false);
}

}  // namespace fxr
