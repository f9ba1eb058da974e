#include "minifier/source/subject.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/hash.hpp"
#include "harness/base/text.hpp"
#include "harness/verdict/classify.hpp"
#include "harness/verdict/signature.hpp"
#include "minifier/share/paths.hpp"
#include "minifier/source/passes/passes.hpp"

namespace fxr {
namespace {

/// A lift may keep an import that it cannot do without, and must not be tried for ever.
constexpr int kMostLifts = 3;
/// A program this long is worth starting from the function that fails.
constexpr std::size_t kLongProgram = 60;

Proposals<Source> without_variables(const Failing<Source>& best) {
  Source source = best.candidate;
  if (!std::exchange(source.has_variables, false)) return {};
  return {{.make = [source] { return source; }}};
}

}  // namespace

std::string SourceSubject::key(const Source& source) {
  return digest(source.text + jobs_.check.epilogue + runner_.criteria.key() +
                (source.has_variables ? " with variables" : ""));
}

Size SourceSubject::size(const Source& source) {
  return {code_lines(script({source, {}})), "line"};
}

std::shared_ptr<const Parsed> SourceSubject::parse(const Source& source) {
  return std::make_shared<Parsed>(source, parser_.parse(source.text),
                                  runner_.criteria.is_checked());
}

std::vector<Pass<Source>> SourceSubject::passes() {
  const auto editing = [this](SourceProposals (*propose)(const Parsed&)) {
    return [this, propose](const Failing<Source>& best) { return propose(*parse(best.candidate)); };
  };
  const auto running = [this](Proposals<Source> (SourceSubject::*propose)(const Source&)) {
    return
        [this, propose](const Failing<Source>& best) { return (this->*propose)(best.candidate); };
  };
  const auto naming_backend = [this](const Failing<Source>& best) {
    const Backend* backend = runner_.criteria.backend;
    return backend == nullptr ? SourceProposals{}
                              : propose_backend(*parse(best.candidate), backend->torch_name);
  };
  constexpr Stage kShrink = Stage::Shrink;
  return {
      {"own modules", kShrink, Then::FirstPass, running(&SourceSubject::propose_merged), true},
      {"lifting", kShrink, Then::FirstPass, running(&SourceSubject::propose_minimal_lifts)},
      {"careful lifting", kShrink, Then::FirstPass, running(&SourceSubject::propose_careful_lifts)},
      {"backend", kShrink, Then::NextProposal, naming_backend},
      {"slices", kShrink, Then::NextProposal, editing(propose_slices)},
      {"unused code", kShrink, Then::FirstProposal, editing(propose_unused)},
      {"statements", kShrink, Then::NextProposal, editing(propose_statements)},
      {"results", kShrink, Then::NextProposal, editing(propose_results)},
      {"blocks", kShrink, Then::NextProposal, editing(propose_blocks)},
      {"parts", kShrink, Then::NextProposal, editing(propose_parts)},
      {"parameters", kShrink, Then::NextProposal, editing(propose_parameters)},
      {"values", kShrink, Then::NextProposal, running(&SourceSubject::propose_values)},
      {"classes", kShrink, Then::NextProposal, editing(propose_functions)},
      {"inlining", kShrink, Then::NextProposal, editing(propose_inlined)},
      {"spellings", kShrink, Then::NextProposal, editing(propose_spellings)},
      {"variables", kShrink, Then::NextProposal, without_variables, true},
      {"plain words", kShrink, Then::FirstProposal,
       [this](const Failing<Source>& best) { return disguise_.propose(best.candidate); }, true},
      {"numbers", Stage::Polish, Then::NextProposal, editing(propose_smaller_numbers)},
      {"fewer lines", Stage::Polish, Then::NextProposal, editing(propose_fewer_lines)},
      {"late lifting", Stage::Polish, Then::FirstPass, running(&SourceSubject::propose_late_lifts)},
      {"lifting data", Stage::Polish, Then::FirstPass,
       running(&SourceSubject::propose_lifted_data)},
  };
}

void SourceSubject::remember(const Source& source, Surveys surveys) {
  surveys_.insert_or_assign(digest(source.text), std::move(surveys));
}

Proposals<Source> SourceSubject::quickened(const Source& source) {
  const auto& survey = surveys_.at(digest(source.text)).uncompiled;
  const Json seconds = survey.found().value("seconds", Json::object());
  return propose_quicker(*parse(source), seconds.value("", Json::object()),
                         survey.verdict.seconds / 2);
}

Proposals<Source> SourceSubject::lifted(const Source& source, bool minimal) {
  const auto id = digest(source.text);
  // Its surveys have been made already, and a snapshot has no other way to a repro.
  if (source.lifts >= kMostLifts || (rules_.out_of_time() && !surveys_.contains(id))) return {};
  const Criteria& criteria = runner_.criteria;
  const double limit = rules_.candidate_limit(criteria.failure) + runner_.uncompiled_limit();
  if (!surveys_.contains(id)) {
    remember(source,
             survey(source,
                    criteria.backend == nullptr ? SourceRequest{}
                                                : request_with(cheaper_backend(*criteria.backend)),
                    jobs_, limit));
  }
  if (!lifts_.contains({id, minimal}))
    lifts_[{id, minimal}] = propose_lifted(source, surveys_.at(id), minimal, jobs_, limit);
  return lifts_[{id, minimal}];
}

bool SourceSubject::needs_other_code(const Source& source) {
  const TreePtr tree = parser_.parse(source.text);
  return !tree->liftable.empty() || !tree->modules.empty() ||
         tree->mentions({"runpy", "import_module"}) || tree->nodes[0].imports("fxreduce");
}

Proposals<Source> SourceSubject::propose_minimal_lifts(const Source& source) {
  if (needs_other_code(source)) return lifted(source, true);
  const auto lines = code_lines(source.text);
  if (source.lifts > 0 || lines <= kLongProgram) return {};
  auto proposals = lifted(source, true);
  std::erase_if(proposals, [&](const Proposal<Source>& proposal) {
    return 2 * code_lines(proposal.make()->text) > lines;
  });
  return proposals;
}

Proposals<Source> SourceSubject::propose_careful_lifts(const Source& source) {
  return needs_other_code(source) ? lifted(source, false) : Proposals<Source>{};
}

Proposals<Source> SourceSubject::propose_late_lifts(const Source& source) {
  const auto lines = code_lines(source.text);
  if (lines <= kShortRepro) return {};
  auto proposals = lifted(source, true);
  std::erase_if(proposals, [&](const Proposal<Source>& proposal) {
    return code_lines(proposal.make()->text) >= lines;
  });
  return proposals;
}

Proposals<Source> SourceSubject::propose_lifted_data(const Source& source) {
  const TreePtr tree = parser_.parse(source.text);
  const bool has_own_data =
      tree->nodes[0].has([&](const Syntax& node) { return source.files.contains(node.value); });
  if (!tree->calls({"os.chdir", "load", "open"}) || has_own_data) return {};
  auto proposals = lifted(source, true);
  std::ranges::copy(lifted(source, false), std::back_inserter(proposals));
  return proposals;
}

Proposals<Source> SourceSubject::propose_merged(const Source& source) {
  if (parser_.parse(source.text)->modules.empty()) return {};
  try {
    const TreePtr merged = parser_.merged(source.text);
    if (!merged->modules.empty()) return {};
    return {{.make = [=] { return source.with_text(merged->text); }}};
  } catch (const InputError&) {
    return {};
  }
}

Proposals<Source> SourceSubject::propose_values(const Source& source) {
  if (rules_.out_of_time()) return {};
  const auto parsed = parse(source);
  const SourceRequest request{.purpose = SourceRequest::Purpose::Values,
                              .backend = SourceRequest::kUncompiled};
  return propose_constants(
      *parsed,
      jobs_.run(source.with_text(parsed->tree.text), request, runner_.uncompiled_limit()).answer);
}

std::string SourceSubject::script(const Failing<Source>& failing) {
  std::string text = jobs_.check.prologue + failing.candidate.text + jobs_.check.epilogue;
  if (runner_.criteria.failure.outcome == Outcome::Timeout) {
    // Importing torch and a first compile are no part of the hang.
    constexpr double kStartSeconds = 20;
    text = fmt::format("import faulthandler\nfaulthandler.dump_traceback_later({}, exit=True)\n{}",
                       rules_.hang_limit + kStartSeconds, text);
  }
  try {
    return parser_.parse(text)->script;
  } catch (const InputError&) {
    return text;  // A test command is shown every candidate, even one that is not Python.
  }
}

std::string SourceSubject::claim_about_eager() const {
  if (runner_.criteria.uncompiled_error) return "does not have that failure uncompiled";
  return jobs_.stop ? "gets past that call uncompiled" : "passes uncompiled";
}

Verdict SourceSubject::public_verdict(const Failing<Source>& failing) {
  Verdict verdict = failing.verdict;
  Environment variables = jobs_.private_variables();
  variables.merge(own_environment());
  const auto& words = words_in(failing.candidate.text);
  for (const auto& [name, value] : variables) {
    if (words.contains(name) && value.size() > 2 && !words.contains(value))
      verdict.message = replace_all(verdict.message, value, "...");
  }
  if (verdict.outcome != Outcome::Exception) return verdict;
  const bool has_functions = without_functions(verdict.signature) != verdict.signature;
  verdict.signature = source_signature(verdict);
  if (!has_functions) verdict.signature = without_functions(verdict.signature);
  return verdict;
}

Repro SourceSubject::repro(const Failing<Source>& failing) {
  const bool is_checked =
      !runner_.criteria.screen_suffices() || pass_on_gpu_.contains(digest(failing.candidate.text));
  return with_files(
      fmt::format(
          "# {}\n# This script fails in that way, and {}.\n{}",
          shorten(without_paths(printable(first_line(public_verdict(failing).summary()))), 110),
          is_checked ? claim_about_eager() : "has yet to be tried uncompiled on the GPU",
          script(failing)),
      failing.candidate);
}

Verdict SourceSubject::run_repro(const Failing<Source>& failing) {
  // A script also has to import torch, and may have to build what a trial found built.
  constexpr double kStartSeconds = 120;
  if (runner_.criteria.screen_suffices() &&
      !runner_.criteria.counts_as_pass(
          jobs_.run(failing.candidate, {.backend = SourceRequest::kUncompiled}, kStartSeconds)
              .verdict))
    return {.outcome = Outcome::Invalid};
  pass_on_gpu_.insert(digest(failing.candidate.text));
  auto [verdict, printed] = jobs_.run_fresh(repro(failing), failing.candidate.has_variables,
                                            rules_.time_limit + kStartSeconds);
  const Verdict& failure = runner_.criteria.failure;
  const auto& words = failing.candidate.replaced_words;
  // The check of a symptom is the script's last statement.
  const auto text = script(failing);
  const bool fails_check = jobs_.sought && is_failed_assertion(verdict) &&
                           users_frame(verdict.frames)->code == lines(trim(text)).back();
  if (fails_check || same_failure(without_words(failure, words), without_words(verdict, words)))
    verdict.signature = failure.signature;
  if (printed.failed()) as_cases_[digest(failing.candidate.text)] = std::move(printed);
  return verdict;
}

std::optional<Verdict> SourceSubject::as_a_case(const Source& source) const {
  const auto found = as_cases_.find(digest(source.text));
  return found == as_cases_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace fxr
