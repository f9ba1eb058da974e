#include "minifier/source/reduce.hpp"

#include <fmt/format.h>

#include "harness/verdict/classify.hpp"
#include "minifier/source/passes/passes.hpp"

namespace fxr {

namespace {

/// A script is tried as a program is, but with the backend that it names itself.
class OtherScripts : public ScriptJudge {
 public:
  OtherScripts(SourceRunner runner, ProgramJobs& jobs, double limit)
      : runner_(std::move(runner)), jobs_(jobs), limit_(limit) {
    runner_.recipe.backend = nullptr;
  }

  Ticket start(const Repro& repro, const TrialOptions& options) override {
    return runner_.start({repro.script}, options);
  }
  std::pair<Ticket, Verdict> wait(std::span<const Ticket> tickets) override {
    return runner_.wait(tickets);
  }
  void cancel(Ticket ticket) override { runner_.cancel(ticket); }
  [[nodiscard]] std::size_t width() const override { return runner_.width(); }
  std::pair<Verdict, Verdict> run_fresh(const Repro& repro) override {
    return jobs_.run_fresh(repro, limit_);
  }
  [[nodiscard]] const Verdict& failure() const override { return runner_.recipe.failure; }

 private:
  SourceRunner runner_;
  ProgramJobs& jobs_;
  double limit_;
};

}  // namespace

std::unique_ptr<ScriptJudge> SourceReduction::judge() {
  return std::make_unique<OtherScripts>(subject_.runner(), jobs_, limit());
}

SourceReduction::SourceReduction(const ProgramEnd& end, Task& task)
    : end_(end),
      task_(task),
      invocation_(invocation_of(end)),
      parser_(task.installation.python(), {invocation_.root}, task.installation.pool()),
      source_{starting_text(invocation_, end, parser_)},
      lines_before_(code_lines(source_.text)),
      has_libraries_(!parser_.parse(source_.text)->libraries.empty()),
      jobs_(*parser_.parse(source_.text), end, task.installation),
      subject_(parser_, jobs_, task.rules, task.installation) {}

void SourceReduction::describe(const Failing<Source>& best) {
  Result& result = task_.result;
  result.as_case = task_.case_for_result(Case::Kind::Program, task_.rules.hang_limit);
  result.holds_library_code = best.candidate.lifts > 0 && has_libraries_;
  result.holds_data = best.candidate.lifts > 0 && contains(best.candidate.text, "torch.tensor(");
  result.as_case.needs_gpu = jobs_.uses_gpu();
  result.as_case.needs_vector_isa = cure() && cure()->name == scalar_kernels().name;
  if (const auto printed = subject_.as_a_case(best.candidate))
    result.as_case.expect.signatures = {printed->signature};
}

void SourceReduction::add_notes(const Failing<Source>& best) {
  auto& notes = task_.result.notes;
  const TreePtr tree = parser_.parse(best.candidate.text);
  std::set<std::string> kept(tree->modules.begin(), tree->modules.end());
  for (const auto& statement : tree->libraries)
    kept.emplace(split(split(statement, ' ').at(1), '.')[0]);
  if (!kept.empty()) {
    notes.push_back(
        fmt::format("The repro still imports {}, whose code could not be lifted into it.",
                    fmt::join(kept, ", ")));
  }
  if (contains_any(tree->text, {"os.chdir(", "sys.path.insert("}))
    notes.emplace_back("The repro still needs files of your project, and names their folder.");
  if (std::ranges::any_of(tree->nodes, is_destructive)) {
    notes.emplace_back(
        "The repro still removes files or runs commands, and lines around those are gone. Read it "
        "before you run it.");
  }
  auto& variants = task_.result.standing.variants;
  if (cure() && std::ranges::count(variants, cure()->name) == 0) variants.push_back(cure()->name);
}

void SourceReduction::run() {
  const Verdict failure = subject_.runner().recipe.failure;
  Result& result = task_.result = {
      .subject = "source",
      .standing = {.before = {lines_before_, "line"}},
      .stage = stage_,
      .facts = task_.installation.facts(jobs_.uses_gpu() ? any_gpu_graph() : Runnable{})};
  const bool unsupported = is_unsupported_code(failure) || !jobs_.epilogue.empty();
  result.fields["unsupported_code"] = unsupported;
  if (unsupported) {
    result.stage.clear();
    result.notes.emplace_back(
        "This is unsupported code, not a compiler bug: the compiler cannot trace it, and says so.");
  }
  if (task_.rules.judge == nullptr)
    result.confirmation =
        "The script failed in the same way in a fresh interpreter. It passes uncompiled.";
  task_.open_journal("torch " + result.facts.value("torch", ""));
  const auto events = task_.saving<Source>(subject_, [this](const auto& best) { describe(best); });
  Reduction<Source> reduction(subject_, task_.rules, result.standing, events);
  const Verdict first = task_.rules.judge == nullptr ? failure : reduction.runner().run(source_);
  if (!first.failed() || !task_.rules.filter.accepts(first)) {
    result.standing = {.verdict = failure};
    result.notes = {"The failure is not the one that --test, --match or --check-str asks for."};
    return;
  }
  say(fmt::format("{}: {}", plural(subject_.size(source_).count, "line"), failure.summary()));
  reduction.start({source_, first}, flaky_);
  reduction.shrink();
  reduction.finish([&](const Failing<Source>& /*found*/) {
    if (!unsupported && task_.rules.judge == nullptr) explain(false);
  });
  add_notes(reduction.shown());
  events.save(reduction.shown());
}

void SourceReduction::explain(bool is_generated) {
  if (only_exports_) return;
  ProgramProbe probe(saved_source(task_.saved(), task_.folder.path()), jobs_, limit());
  task_.explain(probe, !contains(task_.saved().script, "backend="), !jobs_.uses_gpu(),
                is_generated);
}

}  // namespace fxr
