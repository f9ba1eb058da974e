#include "minifier/workaround/bench.hpp"

#include <fmt/format.h>

#include "minifier/source/start.hpp"

namespace fxr {
namespace {

double tolerance_of(const Task& task) {
  return task.settings.tolerance.value_or(Accuracy{}.tolerance);
}

std::string dictionary_of(const Amendment& change) {
  std::vector<std::string> items;
  for (const auto& [name, value] : change.options)
    items.push_back(python_string(name) + ": " + value);
  return "{" + join(items, ", ") + "}";
}

std::string test_of(const Amendment& change, const Replay& replay, const SourceTree& tree,
                    double tolerance) {
  std::vector<std::string> earlier;
  for (const Snapshot& call : replay.earlier) earlier.push_back(python_string(call.file.native()));
  return fmt::format(
      "from fxreduce_worker.source.saved_call import test\n{}{}\n"
      "test({}, {}, [{}], {}, function={}, backward={}, tolerance={}, count={})\n",
      opening_of(replay), join(change.opening, "\n"), python_string(replay.call.file.native()),
      python_string(tree.root()), join(earlier, ", "), dictionary_of(change),
      python_string(replay.call.function), replay.backward ? "True" : "False", tolerance,
      change.files.empty() ? "True" : "False");
}

SourceRequest request_with(const ReadyChange& change) {
  return {.whole = true, .patched = change.patched};
}

TreePtr tree_of(const ProgramRun& run, Parser& parser) {
  return parser.parse(starting_text(invocation_of(run), run, parser));
}

/// The host's folder and variables, with nothing to run.
ProgramRun surroundings(const Replay& replay, const ProgramRun& host, Task& task) {
  return as_a_run(opening_of(replay), replay, host, {}, task.installation.workspace());
}

}  // namespace

fs::path root_for(const Amendment& change, const fs::path& cwd, const fs::path& script) {
  const auto holds_all = [&](const fs::path& folder) {
    return std::ranges::all_of(change.files,
                               [&](const auto& entry) { return lies_in(entry.first, folder); });
  };
  fs::path root = holds_all(cwd) ? fs::weakly_canonical(cwd) : script.parent_path();
  while (!holds_all(root)) root = root.parent_path();
  return root;
}

ReadyChange make_ready(Amendment change, const fs::path& root, Parser& parser) {
  Json edits = Json::array();
  for (const auto& [path, text] : change.files)
    edits.push_back({{"file", path}, {"name", path.lexically_relative(root)}, {"text", text}});
  ReadyChange ready{std::move(change), parser.write_edits(edits)};
  for (const auto& entry : ready.amendment.files)
    ready.patched.emplace(entry.first, ready.folder / fmt::format("{}.py", ready.patched.size()));
  return ready;
}

Bench::Bench(const Replay& replay, const SourceTree& tree, const ProgramRun& host, Parser& parser,
             Task& task)
    : jobs(tree_of(surroundings(replay, host, task), parser), surroundings(replay, host, task),
           parser, task.installation),
      tolerance_(0) {
  const ProgramRun run = surroundings(replay, host, task);
  const auto start = setting_up(invocation_of(run), run);
  testing_ = [=, tolerance = tolerance_of(task)](const Amendment& change) {
    return start + test_of(change, replay, tree, tolerance);
  };
  running_ = [=](const Amendment& change) { return start + program_with(change, replay, tree); };
}

Bench::Bench(const ProgramRun& run, std::optional<CallPosition> stop, Parser& parser, Task& task)
    : jobs(tree_of(run, parser), run, parser, task.installation),
      tolerance_(tolerance_of(task)),
      // A test's snapshot runs nothing at the top of its file.
      testing_([text = running_text(invocation_of(run), run),
                is_test = !run.test.empty()](const Amendment& change) {
        return is_test ? "import torch\n" + join(change.opening, "\n") + "\n" + text : text;
      }),
      running_(testing_) {
  jobs.stop = stop;
}

Ticket Bench::start(const ReadyChange& change, int seed, double limit) {
  SourceRequest request = request_with(change);
  request.purpose = SourceRequest::Purpose::Test;
  request.seed = seed;
  request.guard_memory = guard_memory;
  request.tolerance = tolerance_;
  if (compares_calls) request.call_tolerance = tolerance_;
  return jobs.start({.text = testing_(change.amendment), .has_variables = true}, request, limit);
}

Source Bench::source_with(const Amendment& change) const {
  return {.text = join(change.opening, "\n") + "\n" + running_(change), .has_variables = true};
}

Verdict Bench::fingerprint(const ReadyChange& change, double limit) {
  SourceRequest request = request_with(change);
  request.purpose = SourceRequest::Purpose::Fingerprint;
  request.backend = SourceRequest::kUncompiled;
  return jobs.run(source_with(change.amendment), request, limit).verdict;
}

Ticket Bench::measure(const ReadyChange& change, SourceRequest request, double limit) {
  request.purpose = SourceRequest::Purpose::Measure;
  request.whole = true;
  request.patched = change.patched;
  return jobs.start(source_with(change.amendment), request, limit);
}

ProgramJobs::Finished Bench::survey(const ReadyChange& change, double limit) {
  SourceRequest request = request_with(change);
  request.purpose = SourceRequest::Purpose::Survey;
  request.backend = "eager";
  return jobs.run({.text = running_(change.amendment), .has_variables = true}, request, limit);
}

std::string program_with(const Amendment& change, const Replay& replay, const SourceTree& tree) {
  return join(change.opening, "\n") + "\n" +
         program_of(replay, tree, change.options.empty() ? "" : dictionary_of(change));
}

std::string why_results_change(const Amendment& change, const Verdict& before,
                               const Verdict& after) {
  if (before.outcome != Outcome::Pass) return "what it computes could not be checked";
  if (change.risk == Amendment::Risk::CopiesArgument && before.answer.at("writes_arguments"))
    return "the call writes to its arguments, and a copy would lose that";
  if (after.outcome != Outcome::Pass) return "it changes what the program computes";
  const Json& sums = after.answer.at("sums");
  bool agree = true;
  for (const auto& [name, known] : before.answer.at("sums").items()) {
    // A copy in another layout may be summed in another order.
    constexpr double kRounding = 1e-3;
    agree &=
        sums.contains(name) && std::abs(known[0].get<double>() - sums[name][0].get<double>()) <=
                                   kRounding * known[1].get<double>();
  }
  return agree ? "" : "it changes what the program computes";
}

}  // namespace fxr
