#include "minifier/workaround/locations.hpp"

#include <boost/range/adaptor/reversed.hpp>
#include <set>

#include "harness/base/text.hpp"
#include "minifier/source/start.hpp"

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

/// Under a test runner or a console script, it is the first of the user's files to run.
void add_script(const fs::path& started, Locations& locations) {
  if (is_users_file(started)) {
    add_once(locations.own, locations.script = started);
  } else if (!locations.calls.empty()) {
    locations.script = locations.calls.back().file;
  } else if (!locations.own.empty()) {
    locations.script = locations.own.front();
  }
}

void add_suspects(const Result& result, const Tree& repro, Locations& locations) {
  for (const Syntax& node : repro.nodes) {
    if (node.scope().parent != nullptr || result.ops.empty())
      locations.suspects.insert(operation_of(node, repro));
  }
  const std::map<std::string_view, std::string> operators{
      {"remainder", "%"}, {"mod", "%"},      {"floor_divide", "//"}, {"floordiv", "//"},
      {"pow", "**"},      {"div", "/"},      {"truediv", "/"},       {"mm", "@"},
      {"matmul", "@"},    {"getitem", "[]"}, {"index", "[]"}};
  for (const auto& op : result.ops) {
    for (const auto word : split(op, '.')) {
      locations.suspects.emplace(word);
      if (operators.contains(word)) locations.suspects.insert(operators.at(word));
    }
  }
  for (const auto* other : {"", "compile"}) locations.suspects.erase(other);
}

}  // namespace

fs::path script_of(const ProgramRun& run) try {
  return invocation_of(run).file;
} catch (const Unavailable&) {
  return {};
}

std::vector<std::string> roots_of(const ProgramRun& run) try {
  return invocation_of(run).roots;
} catch (const Unavailable&) {
  return {};
}

std::string line_to_blame(const Result& result, const fs::path& cwd) {
  for (const auto& origin : boost::adaptors::reverse(result.origins)) {
    const fs::path file = place_in(origin.second, cwd).file;
    if (!origin.second.empty() && is_users(file) && file.extension() == ".py") return origin.second;
  }
  return result.users_line;
}

void add_locations(const Clues& clues, Locations& locations) {
  const auto& [result, repro, found, run, call, tree] = clues;
  const auto here = [&tree = clues.tree](const Place& place) {
    return Place{tree.here(fs::weakly_canonical(place.file)), place.line};
  };
  const auto in_host = [&cwd = run.cwd, &here](const Frame& frame) {
    return here({cwd / frame.file, static_cast<std::size_t>(frame.line)});
  };
  for (const auto& origin : boost::adaptors::reverse(result.origins))
    add_once(locations.guilty, here(place_in(origin.second, run.cwd)));
  const Json stopped = found.value("stopped_in", Json::array());
  for (auto frame = stopped.rbegin(); frame != stopped.rend(); ++frame)
    add_once(locations.guilty, place_of(*frame, run.cwd));
  locations.guilty.resize(std::min(locations.guilty.size(), kMostGuiltyLines - 1));

  // The script that replays a test is ours.
  const fs::path replay = run.test.empty() ? "" : script_of(run);
  // The latest call, and the innermost frame, are the nearest to the failure.
  std::vector<Place> callers;
  if (call != nullptr)
    std::ranges::transform(boost::adaptors::reverse(call->stack), std::back_inserter(callers),
                           in_host);
  const Json stacks = found.value("stacks", Json::array());
  for (auto stack = stacks.rbegin(); stack != stacks.rend(); ++stack) {
    for (auto frame = stack->rbegin(); frame != stack->rend(); ++frame)
      callers.push_back(place_of(*frame, run.cwd));
  }
  for (const Place& place : callers) {
    if (!is_users_file(place.file) || place.file == replay) continue;
    add_once(locations.calls, place);
    add_once(locations.own, place.file);
  }
  if (call != nullptr && call->compiled_at) {
    locations.compiled_at = in_host(*call->compiled_at);
    if (is_users_file(locations.compiled_at->file))
      add_once(locations.own, locations.compiled_at->file);
  }
  const auto in_users_words =
      with_words_changed(repro.text, [&names = result.old_names](const std::string& word) {
        return names.contains(word) ? names.at(word) : word;
      });
  add_traced_lines(found.value("traced", Json::object()), in_users_words, run.cwd, locations);
  add_script(run.test.empty() ? here({script_of(run)}).file : "", locations);
  add_suspects(result, repro, locations);
  locations.fullgraph = found.value("fullgraph", false);
  locations.only_exports = found.value("only_exports", false);
  locations.in_thread = call != nullptr && call->in_thread;
}

}  // namespace fxr
