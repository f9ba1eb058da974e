#include "minifier/source/diagnose.hpp"

#include "harness/verdict/classify.hpp"
#include "harness/verdict/run_in_order.hpp"
#include "minifier/explain/explain.hpp"
#include "minifier/source/unsteady.hpp"

namespace fxr {
namespace {

/// A start that takes longer than this is lifted away before anything else is tried.
constexpr double kSlowSeconds = 5;

SourceRequest screening() { return {.backend = SourceRequest::kUncompiled, .on_cpu = true}; }

/// Those that could have this failure too, cheapest first. None if it is plainly Inductor's.
std::vector<const Backend*> cheaper_backends(const ConfinedProgram& program,
                                             const Verdict& failure) {
  const bool in_trees =
      passes_through(failure.frames, {"_inductor/cudagraph_trees.py"}) || is_stale_read(failure);
  // Inductor's entry point is also on the stack while AOTAutograd works for it.
  const auto innermost =
      std::ranges::find_if(failure.frames.rbegin(), failure.frames.rend(), [](const Frame& frame) {
        return passes_through({frame}, {"_inductor/", "_functorch/"});
      });
  if (is_from_inductor(failure) && !in_trees &&
      !passes_through({*innermost}, {"_functorch/", "_inductor/compile_fx.py"}))
    return {};
  const bool has_trees = in_trees || (program.jobs.uses_gpu() && program.cuda_graphs);
  std::vector<const Backend*> cheaper;
  for (const Backend& backend : backends())
    if (backend.stops_above_inductor() && (backend.uses_trees ? has_trees : !in_trees))
      cheaper.push_back(&backend);
  return cheaper;
}

/// Returns whether a shorter or quicker program has taken the place of the one that was.
bool skip_start(ConfinedProgram& program) {
  program.task.draft.progress.doing = "lifting";
  Criteria& criteria = program.criteria();
  SourceSubject& subject = program.subject;
  Oracle<Source> oracle(subject.runner(), Target(criteria.failure, program.task.rules.filter),
                        program.limit());
  const auto take_one_of = [&](const Proposals<Source>& proposals) {
    // A program that is still slow has gained nothing, so it is not waited for.
    const double slow = std::exchange(criteria.uncompiled_seconds, 0);
    auto hit = oracle.first_hit(proposals, 0);
    if (!hit) {
      criteria.uncompiled_seconds = slow;
      return false;
    }
    program.source = std::move(hit->failing.candidate);
    criteria.failure = std::move(hit->failing.verdict);
    if (!std::exchange(program.source.check, "").empty() && is_failed_assertion(criteria.failure))
      criteria.failure.signature = source_signature(criteria.failure);
    return true;
  };
  // Each lift runs the slow start once more.
  return (!program.is_replay && take_one_of(subject.quickened(program.source))) ||
         take_one_of(subject.lifted(program.source, true)) ||
         take_one_of(subject.lifted(program.source, false));
}

/// Runs them side by side. The first that fails as the program did is at fault.
void try_backends(ConfinedProgram& program, const std::vector<const Backend*>& cheapest_first) {
  Criteria& criteria = program.criteria();
  const std::size_t seeds = program.flaky ? kMostSeeds : 1;
  const auto start = [&](std::size_t run) {
    SourceRequest request = request_with(cheaper_backend(*cheapest_first[run / seeds]));
    request.seed = static_cast<int>(run % seeds);
    return program.jobs.start(program.source, request, program.limit());
  };
  const auto settles = [&](std::size_t run, const Verdict& verdict) {
    const Backend* backend = cheapest_first[run / seeds];
    if (!same_failure(criteria.failure, verdict)) {
      // The last backend that passes is a cure, until a narrower one is found.
      if (criteria.counts_as_pass(verdict) && criteria.is_checked())
        criteria.cure = cheaper_backend(*backend);
      return false;
    }
    criteria.backend = backend;
    if (criteria.cure && criteria.cure->backend == backend) criteria.cure.reset();
    program.stage = backend->stage;
    return true;
  };
  const auto after_trial = [&](std::size_t /*run*/, const Verdict& verdict) {
    return AfterTrial{.may_settle = same_failure(criteria.failure, verdict)};
  };
  run_in_order(program.jobs, {cheapest_first.size() * seeds, start, settles, after_trial});
}

void find_stage(ConfinedProgram& program) {
  program.task.draft.progress.doing = "finding the stage at fault";
  const Verdict& failure = program.criteria().failure;
  if (program.only_exports) {
    const bool packaged = program.packages && !passes_through(failure.frames, {"export/_trace.py"});
    program.stage = packaged ? packaging_backend().stage : "export";
    return;
  }
  const auto cheaper = cheaper_backends(program, failure);
  const Backend* own = cheaper.empty() ? &default_backend() : program.asked;
  program.stage = own != nullptr ? own->stage : "the program's backend";
  try_backends(program, cheaper);
}

void find_cure(ConfinedProgram& program) {
  program.task.draft.progress.doing = "finding what cures it";
  auto probe = program.jobs.probe(program.source, program.limit());
  const auto left = [&] { return program.task.rules.out_of_time() ? 0 : program.limit(); };
  const auto broad = first_that_cures(inductor_cures(), probe, left);
  // One pass may run in several groups, so that leaving out any one group is no cure.
  const auto narrow = first_that_cures(
      broad ? narrower_cures(broad->second.log)
            : rewrites_used(probe, program.task.installation.workspace().new_folder("notes")),
      probe, left);
  if (narrow || broad) program.criteria().cure = narrow ? narrow->first : broad->first;
}

/// A candidate must be as sound a program as the original is, in each way that can be tested.
void choose_tests_of_soundness(ConfinedProgram& program) {
  Criteria& criteria = program.criteria();
  const auto passes = [&](SourceRequest request) {
    request.backend = SourceRequest::kUncompiled;
    return criteria.counts_as_pass(program.run(request));
  };
  const TreePtr tree = program.tree();
  criteria.also_backward = tree->nodes[0].has([](const Syntax& node) {
    return node.is("FunctionDef") && node.name == "backward";
  }) && passes({.also_backward = true});
  if (!criteria.is_checked()) return;
  criteria.poison = tree->mentions({"empty", "empty_like", "empty_strided", "empty_permuted",
                                    "new_empty", "new_empty_strided"}) &&
                    passes({.poison = true});
  criteria.no_draws = !program.draws;
  criteria.other_numbers = program.draws && passes({.other_numbers = true});
}

}  // namespace

void start_diagnosis(ConfinedProgram& program, const Verdict& uncompiled) {
  if (!program.task.installation.has_spare_cores() || program.is_replay ||
      uncompiled.outcome != Outcome::Pass || uncompiled.seconds > kSlowSeconds)
    return;
  std::vector<Cure> cures;
  for (const Backend* backend : cheaper_backends(program, program.real.verdict))
    cures.push_back(cheaper_backend(*backend));
  if (is_check(program.real.verdict))
    std::ranges::copy(inductor_cures(), std::back_inserter(cures));
  ProgramJobs& jobs = program.jobs;
  if (jobs.uses_gpu()) jobs.start_ahead(program.source, screening(), kSlowSeconds);
  for (std::size_t at = 0; at < std::min(cures.size(), jobs.width() - 1); ++at)
    jobs.start_ahead(program.source, request_with(cures[at]), program.limit());
}

void find_stage_and_cure(ConfinedProgram& program) {
  Criteria& criteria = program.criteria();
  if (program.is_replay) {
    if (!skip_start(program))
      throw Unavailable("it fails again, but not once its code is written out as a script");
    program.lines_before = code_lines(program.source.text);
  } else if (criteria.uncompiled_seconds > kSlowSeconds && program.task.rules.reduce) {
    skip_start(program);
  }
  criteria.screens_on_cpu =
      program.jobs.uses_gpu() &&
      program.jobs.run(program.source, screening(), kSlowSeconds).verdict.outcome == Outcome::Pass;
  find_stage(program);
  choose_tests_of_soundness(program);
  if (criteria.is_checked() && !program.only_exports && !program.flaky &&
      criteria.backend == nullptr)
    find_cure(program);
  program.jobs.cancel_ahead();
}

}  // namespace fxr
