#include "minifier/source/reduce.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "harness/verdict/classify.hpp"
#include "minifier/source/passes/passes.hpp"

namespace fxr {
namespace {

void describe(const Failing<Source>& best, ConfinedProgram& program) {
  Task& task = program.task;
  Result& result = task.draft;
  const auto& cure = program.criteria().cure;
  result.progress.verdict = program.subject.public_verdict(best);
  result.as_case = task.case_for_result(Case::Kind::Program, task.rules.hang_limit);
  result.old_names = best.candidate.old_names;
  result.holds_library_code =
      program.parser.parse(best.candidate.text)->nodes[0].has([&](const Syntax& node) {
        const auto old = result.old_names.find(node.name);
        return one_of(node.type, {"FunctionDef", "ClassDef"}) &&
               best.candidate.library_names.contains(old == result.old_names.end() ? node.name
                                                                                   : old->second);
      });
  result.as_case.needs_gpu = program.jobs.uses_gpu();
  result.as_case.needs_vector_isa = cure && cure->name == scalar_kernels().name;
  if (const auto printed = program.subject.as_a_case(best.candidate))
    result.as_case.expect.signatures = {printed->signature};
}

void note_variables(const Tree& tree, const Environment& variables, Result& result) {
  std::vector<std::string> named;
  for (const auto& variable : variables) {
    if (std::ranges::count(tree.nodes, variable.first, &Syntax::value) > 0)
      named.push_back(variable.first);
  }
  result.notes.push_back(fmt::format(
      "The repro needs variables that the program's launcher set{}{}. Their values are left out.",
      named.empty() ? "" : ": ", join(named, ", ")));
}

void add_notes(const Source& best, ConfinedProgram& program) {
  Result& result = program.task.draft;
  auto& notes = result.notes;
  const TreePtr tree = program.parser.parse(best.text);
  std::set<std::string> kept(tree->modules.begin(), tree->modules.end());
  for (const auto& statement : tree->libraries)
    kept.emplace(split(split(statement, ' ').at(1), '.')[0]);
  if (!kept.empty()) {
    notes.push_back(
        fmt::format("The repro still imports {}, whose code could not be lifted into it.",
                    fmt::join(kept, ", ")));
  }
  if (best.has_variables) note_variables(*tree, private_variables(program.real), result);
  if (std::ranges::any_of(tree->nodes, is_destructive)) {
    result.remark(
        "The repro still removes files or runs commands, and lines around those are gone. Read it "
        "before you run it.");
  }
  if (const auto& cure = program.criteria().cure) add_once(result.progress.variants, cure->name);
}

Result first_result(ConfinedProgram& program, bool unsupported) {
  const Task& task = program.task;
  Result result{
      .subject = "source",
      .progress = {.before = {program.lines_before, "line"}},
      .stage = unsupported ? "" : program.stage,
      .users_line = program.guilty_line,
      .facts = task.installation.facts(program.jobs.uses_gpu() ? any_gpu_graph() : Runnable{})};
  result.fields["unsupported_code"] = unsupported;
  if (unsupported) {
    result.remark(
        "This is unsupported code, not a compiler bug: the compiler cannot trace it, and says so.");
  }
  if (const auto& error = program.criteria().uncompiled_error) {
    result.notes.push_back(
        "Uncompiled, the program has another error, which is not the one reduced here: " +
        error->summary());
  }
  if (task.rules.judge == nullptr) {
    result.confirmation = "The script failed in the same way in a fresh interpreter. It " +
                          program.subject.claim_about_eager() + ".";
  }
  return result;
}

Result reduce(ConfinedProgram& program) {
  Task& task = program.task;
  const Verdict failure = program.criteria().failure;
  const bool unsupported = is_unsupported_code(failure);
  Result& result = task.draft = first_result(program, unsupported);
  task.open_journal("torch " + result.facts.value("torch", ""));
  const auto events =
      task.saving<Source>(program.subject, [&](const auto& best) { describe(best, program); });
  Reduction<Source> reduction(program.subject, task.rules, result.progress, events);
  const Verdict first =
      task.rules.judge == nullptr ? failure : reduction.runner().run(program.source);
  if (!first.failed() || !task.rules.filter.accepts(first)) return task.take_draft();
  say(fmt::format("{}: {}", plural(program.subject.size(program.source).count, "line"),
                  failure.summary()));
  reduction.expect_repro(program.source);
  reduction.start({program.source, first}, program.flaky);
  reduction.shrink();
  reduction.finish([&](const Failing<Source>& /*found*/) {
    if (!unsupported && !program.jobs.sought && task.rules.judge == nullptr)
      explain_script(program, false);
  });
  add_notes(reduction.shown().candidate, program);
  events.save(reduction.shown());
  return task.take_draft();
}

/// The part that the repro passes without, if the program does not. Then the repro has another bug.
std::optional<Cure> false_cure(const Result& result, ConfinedProgram& program) {
  const auto& part = result.diagnosis.part;
  // To leave out a lowering may hide a bug in any op that it would be fused with.
  if (!part || part->kind == "lowering" || !program.criteria().is_checked()) return {};
  const Cure cure = without_part(part->kind, part->name);
  if (program.cure() && program.cure()->name == cure.name) return {};
  if (!program.criteria().is_met_by(program.run(request_with(cure)), program.source)) return {};
  return cure;
}

}  // namespace

Result minify_source(ConfinedProgram& program) {
  Result result = reduce(program);
  program.criteria().no_cure = false_cure(result, program);
  if (!program.criteria().no_cure) return result;
  say(fmt::format("unlike the program, that repro passes {}; starting again",
                  program.criteria().no_cure->name));
  program.task.publish({});
  return reduce(program);
}

ScriptJudge judge_for(ConfinedProgram& program) {
  // A script is tried as the program is, but with the backend that it names itself.
  const auto runner = std::make_shared<SourceRunner>(program.subject.runner());
  runner->criteria.backend = nullptr;
  return {.trials = {*runner,
                     [runner](const Repro& repro, const TrialOptions& options) {
                       return runner->start({.text = repro.script, .runs_to_end = true}, options);
                     }},
          .run_fresh =
              [&program](const Repro& repro) {
                return program.jobs.run_fresh(repro, false, program.limit());
              },
          .failure = runner->criteria.failure};
}

void explain_script(ConfinedProgram& program, bool is_generated) {
  if (program.only_exports) return;
  Task& task = program.task;
  const Repro& repro = task.draft.repro;
  const TreePtr tree = program.parser.parse(repro.script);
  const bool names_backend = std::ranges::any_of(
      tree->nodes, [](const Syntax& node) { return node.is("keyword") && node.name == "backend"; });
  auto probe =
      program.jobs.probe(saved_source(repro, task.installation.workspace()), program.limit());
  task.explain(probe, !names_backend, !program.jobs.uses_gpu(), is_generated);
}

}  // namespace fxr
