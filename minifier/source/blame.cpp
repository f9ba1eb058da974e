#include "minifier/source/blame.hpp"

#include <fmt/format.h>

#include "harness/verdict/classify.hpp"
#include "minifier/plan/evidence.hpp"
#include "minifier/source/diagnose.hpp"
#include "minifier/source/unsteady.hpp"

namespace fxr {
namespace {

constexpr int kMostRepairs = 12;
constexpr std::string_view kScript = "repro.py";

plan::ConfinedEnd end_of(const ProgramJobs::Finished& survey) {
  const Json found = survey.found();
  return {survey.verdict, found.value("call", 0U), found.value("in_call", false)};
}

/// Gathers the evidence that plan/evidence.hpp weighs.
class Inquiry {
 public:
  explicit Inquiry(ConfinedProgram& program) : program_(program), real_(program.real.verdict) {}

  std::optional<ProgramsError> run() {
    // Another thread can strike in any function.
    const bool has_threads =
        program_.tree()->mentions({"Thread", "ThreadPool", "ThreadPoolExecutor"});
    if (has_threads) real_.signature = without_functions(real_.signature);
    make_surveys();
    if (program_.is_replay && !is_real(surveys_.compiled.verdict))
      throw Unavailable(plan::weigh(gather()).why);
    for (int repairs = 0; repairs < kMostRepairs && is_stopped_early() && repair(); ++repairs)
      make_surveys();
    if (!is_real(surveys_.compiled.verdict)) {
      if (auto own = as_own(times_the_compiler(program_, surveys_))) return own;
      reproduce();
    }
    stop_after_failing_call();
    const plan::Evidence evidence = gather();
    const plan::Blame blame = plan::weigh(evidence);
    if (blame.on == plan::Blame::On::Unknown) throw Unavailable(blame.why);
    if (blame.on == plan::Blame::On::Program) return own_error(evidence.uncompiled.verdict);
    set_criteria(evidence);
    if (has_threads)
      program_.criteria().failure.signature =
          without_functions(evidence.compiled.verdict.signature);
    if (auto own = as_own(why_check_is_unsteady(program_, surveys_))) return own;
    program_.subject.remember(program_.source, std::move(surveys_));
    return std::nullopt;
  }

 private:
  [[nodiscard]] bool is_real(const Verdict& verdict) const {
    return same_failure(real_, verdict, Match::Cause);
  }

  void make_surveys() {
    surveys_ = survey(program_.source, {.seed = seed_}, program_.jobs, program_.limit(),
                      [this](const Verdict& uncompiled) { start_diagnosis(program_, uncompiled); });
  }

  /// Whether something that is not the compiler ends both runs before the real failure comes.
  [[nodiscard]] bool is_stopped_early() const {
    const Verdict& uncompiled = surveys_.uncompiled.verdict;
    return uncompiled.outcome == Outcome::Exception && !is_real(surveys_.compiled.verdict) &&
           same_failure(uncompiled, surveys_.compiled.verdict);
  }

  /// Leaves out the statement that ends them.
  bool repair() {
    const TreePtr tree = program_.tree();
    if (!tree->modules.empty()) {
      const TreePtr merged = program_.parser.merged(program_.source.text);
      program_.source.text = merged->text;
      return merged->modules.empty();
    }
    const Frames& frames = surveys_.uncompiled.verdict.frames;
    const auto frame = std::ranges::find(frames.rbegin(), frames.rend(), kScript, &Frame::file);
    const auto all = lines(tree->text);
    if (frame == frames.rend() || frame->line < 1 || frame->line > std::ssize(all)) return false;
    const auto line = trim(all[frame->line - 1]);
    const auto offset = static_cast<std::size_t>(line.data() - tree->text.data());
    const auto found = std::ranges::find_if(tree->nodes, [&](const Syntax& node) {
      return node.is_statement() && node.start == offset;
    });
    if (found == tree->nodes.end()) return false;
    if (first_obstacle_.empty()) first_obstacle_ = surveys_.uncompiled.verdict.summary();
    say("leaving out a statement that cannot run confined: " + shorten(line, 80));
    auto text = std::string(tree->text).replace(found->start, found->end - found->start, "pass");
    program_.source.text = program_.parser.parse(text)->text;
    return true;
  }

  /// Watching a run can hide its failure, and so can chance.
  void reproduce() {
    constexpr double kSeconds = 60;
    const Stopwatch clock;
    for (int seed = 0; seed < kMostSeeds && (seed == 0 || clock.seconds() < kSeconds); ++seed) {
      Verdict verdict = program_.run({.seed = seed});
      if (!is_real(verdict)) continue;
      program_.flaky = seed > 0;
      // The two runs that are compared must draw the same numbers.
      if ((seed_ = seed) > 0) make_surveys();
      is_placed_ = is_real(surveys_.compiled.verdict);
      surveys_.compiled.verdict = std::move(verdict);
      return;
    }
    if (!first_obstacle_.empty())
      throw Unavailable("it cannot be run again: confined, it gives " + first_obstacle_);
  }

  /// What the program does after the failing call is beside the point, and may take days.
  void stop_after_failing_call() {
    const plan::ConfinedEnd compiled = end_of(surveys_.compiled);
    const plan::ConfinedEnd uncompiled = end_of(surveys_.uncompiled);
    const bool goes_on = uncompiled.verdict.outcome == Outcome::Timeout ||
                         (uncompiled.verdict.failed() && plan::got_past(uncompiled, compiled));
    if (!goes_on || !is_placed_ || !is_real(compiled.verdict)) return;
    if (compiled.calls > 0) program_.jobs.stop = {compiled.calls, compiled.in_call};
    surveys_.uncompiled = program_.jobs.run(program_.source,
                                            {.purpose = SourceRequest::Purpose::Survey,
                                             .backend = SourceRequest::kUncompiled,
                                             .seed = seed_},
                                            program_.limit());
  }

  [[nodiscard]] std::string difference() const {
    if (!first_obstacle_.empty()) return "some of its statements could not run";
    return surveys_.uncompiled.found().value("difference", "");
  }

  [[nodiscard]] plan::Evidence gather() const {
    plan::Evidence evidence{.real = real_,
                            .compiled = end_of(surveys_.compiled),
                            .uncompiled = end_of(surveys_.uncompiled),
                            .difference = difference()};
    if (!is_placed_) evidence.compiled.calls = 0;
    // A survey calls the script itself "".
    for (const Json& frame : surveys_.compiled.found().value("stopped_in", Json::array())) {
      const std::string file = frame.at("code").at(0);
      if (file.empty() || is_users(file))
        evidence.traced = Frame{file.empty() ? std::string(kScript) : file, frame.at("line"), ""};
    }
    const Frame* failing = users_frame(evidence.compiled.verdict.frames);
    const Frames& frames = evidence.uncompiled.verdict.frames;
    if (failing == nullptr || evidence.compiled.in_call ||
        evidence.uncompiled.calls != evidence.compiled.calls ||
        std::ranges::count(frames, *failing) > 0)
      return evidence;
    const Json ran = surveys_.uncompiled.found();
    const Json ticks = ran.value("last", Json::object())
                           .value(failing->file == kScript ? "" : failing->file, Json::object());
    const Json calls = ran.value("calls", Json::array());
    evidence.passed_line =
        !calls.empty() && ticks.value(std::to_string(failing->line), -1) >= calls.back();
    return evidence;
  }

  void set_criteria(const plan::Evidence& evidence) {
    const Verdict& uncompiled = evidence.uncompiled.verdict;
    program_.criteria() = {.failure = evidence.compiled.verdict,
                           .uncompiled_seconds = uncompiled.seconds};
    program_.draws = surveys_.uncompiled.found().value("draws", false);
    if (uncompiled.failed()) program_.criteria().uncompiled_error = uncompiled;
    const Json found = surveys_.compiled.found();
    for (const Json& frame : found.value("stopped_in", Json::array())) {
      const std::string file = frame.at("code").at(0);
      if (file.ends_with(".py") && is_users(file))
        program_.guilty_line =
            fmt::format("{}:{}: {}", file, frame.value("line", 0), frame.value("text", ""));
    }
    program_.only_exports = found.value("only_exports", false);
    program_.packages = found.value("packages", false);
    program_.asked = find_backend(
        &Backend::torch_name, found.value("backend", std::string(default_backend().torch_name)));
  }

  /// A reason that rests on a confined run holds only if that run is like the real one.
  [[nodiscard]] std::optional<ProgramsError> as_own(const std::string& reason) const {
    if (reason.empty()) return std::nullopt;
    if (!difference().empty()) throw Unavailable("it can fail uncompiled too, but " + difference());
    return ProgramsError{reason, real_};
  }

  ProgramsError own_error(Verdict uncompiled) {
    const std::string reason = "The program fails uncompiled too, so the error is its own:";
    // The real run knows the names and lines of the program's files.
    if (is_real(uncompiled)) return {reason, real_};
    if (!program_.invocation.file.empty() && !program_.is_replay)
      give_users_lines(uncompiled.frames);
    return {reason, std::move(uncompiled)};
  }

  /// Puts the file and lines of the user's script in place of those of the copy that ran.
  void give_users_lines(Frames& frames) {
    const TreePtr own = program_.parser.read(program_.invocation.file);
    const auto theirs = lines(own->text);
    const auto tried = lines(program_.source.text);
    for (Frame& frame : frames) {
      // The statements that fxreduce has added all come before the program's own.
      const std::size_t at = frame.line + theirs.size() - tried.size() - 1;
      if (frame.file != kScript || at >= theirs.size() || theirs[at] != tried.at(frame.line - 1))
        continue;
      frame.file = program_.invocation.file;
      frame.line = static_cast<std::int64_t>(own->first_lines.at(at));
    }
  }

  ConfinedProgram& program_;
  Verdict& real_;
  Surveys surveys_;
  int seed_ = 0;
  bool is_placed_ = true;       ///< the compiled survey has had the failure, and so knows its call
  std::string first_obstacle_;  ///< how the first statement that was left out had failed
};

}  // namespace

std::optional<ProgramsError> find_own_error(ConfinedProgram& program) {
  program.task.draft.progress.doing = "running the program confined";
  return Inquiry(program).run();
}

}  // namespace fxr
