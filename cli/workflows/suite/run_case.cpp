#include "cli/workflows/suite/run_case.hpp"

#include <fmt/format.h>

#include <csignal>

#include "cli/workflows/suite/details.hpp"
#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/case/versions.hpp"
#include "harness/cudagraph/program.hpp"
#include "harness/cudagraph/remedies.hpp"
#include "harness/formats/read.hpp"
#include "harness/process/log.hpp"
#include "harness/verdict/classify.hpp"
#include "harness/verdict/signature.hpp"
#include "minifier/graph/culprit.hpp"

namespace fxr {
namespace {

constexpr std::size_t kShownLogLines = 60;

/// What one run of a case gave.
struct CaseRun {
  std::string outcome;
  std::string signature{};
  std::string summary{};
  Json details = Json::object();
  std::map<std::string, std::size_t> agreement{};
};

CaseRun observed(const Verdict& verdict) {
  if (verdict.outcome == Outcome::Unsupported) throw Unavailable(verdict.message, verdict.need);
  CaseRun out{.outcome = std::string(to_string(verdict.outcome)), .signature = verdict.signature};
  if (verdict.outcome == Outcome::Pass) return out;
  out.summary = verdict.summary();
  out.details["log"] = last_lines(
      verdict.outcome == Outcome::Mismatch ? verdict.message : verdict.log, kShownLogLines);
  return out;
}

CaseRun observed(const CheckReport& report) {
  if (report.findings.empty()) return {.outcome = "pass", .agreement = report.agreement};
  return {.outcome = "breach",
          .signature = report.signature(),
          .summary = "breaches " + report.signature(),
          .details = {{"log", render_text(report)}, {"findings", encode(report).at("findings")}},
          .agreement = report.agreement};
}

CaseRun run_graph_case(const Case& subject, Installation& installation) {
  const Settings& settings = installation.settings();
  const Loaded loaded = read_input(subject.input, {.store = installation.store(),
                                                   .save_dir = settings.save_dir,
                                                   .allow_code = settings.allow_code});
  const Culprit culprit =
      find_culprit(loaded, {.settings = settings, .runner = installation, .quiet = true});
  CaseRun out = observed(culprit.state.verdict);
  if (out.outcome != "pass")
    out.details["graph"] = sketch(loaded.entries[culprit.entry].runnable.graph);
  return out;
}

CaseRun run_program_case(const Case& subject, Installation& installation) {
  std::vector<std::string> command{installation.python()};
  command.insert(command.end(), subject.program.begin(), subject.program.end());
  const auto folder = fs::absolute(subject.file).parent_path();
  if (!subject.check)
    return observed(
        classify_program(installation.pool().run({.launch = {.command = command, .cwd = folder},
                                                  .timeout = installation.timeout(),
                                                  .memory = installation.memory_limit()})));
  const auto log = installation.workspace().new_folder("program") / "log";
  const auto checked =
      check_program({.words = command, .cwd = folder, .log = log, .limit = installation.timeout()},
                    installation.workspace());
  if (checked.exit.ok() && !checked.report.checked_anything()) throw Unavailable(kNothingChecked);
  if (checked.exit.ok() || !checked.report.findings.empty()) return observed(checked.report);
  return observed(classify_program(
      {.exit = checked.exit, .log = read_log(log), .timed_out = checked.exit.signal == SIGKILL}));
}

CaseRun run_once(const Case& subject, Installation& installation) {
  CaseRun out;
  switch (subject.kind) {
    case Case::Kind::Graph: out = run_graph_case(subject, installation); break;
    case Case::Kind::Program: out = run_program_case(subject, installation); break;
    case Case::Kind::Scenario:
      out = observed(
          check_scenario(read_scenario(subject.input, installation.store()), installation));
      break;
  }
  if (out.outcome != "pass")
    out.details["repro"] = excerpt(
        subject.program.empty() ? subject.input : subject.file.parent_path() / subject.program[0]);
  return out;
}

std::string status_of(const CaseRun& seen, const Expectation& expected) {
  const bool should_pass = expected.outcome == "pass";
  if (seen.outcome == "pass") return should_pass ? "PASS" : "XPASS";
  const auto is_it = [&](const std::string& known) { return same_failure(known, seen.signature); };
  if (seen.outcome == expected.outcome && std::ranges::any_of(expected.signatures, is_it))
    return "XFAIL";
  if (seen.outcome == "timeout") return "TIMEOUT";
  return should_pass ? "FAIL" : "CHANGED";
}

Json judge_case(const Case& subject, Installation& installation, CaseResult& result) {
  // The lifetime model is the same for every torch, and needs none.
  const bool needs_torch =
      subject.kind != Case::Kind::Scenario || installation.settings().runtime != "model" ||
      !subject.needs_torch.empty() ||
      std::ranges::any_of(subject.expect,
                          [](const Expectation& entry) { return !entry.torch.empty(); });
  if (needs_torch) result.torch = installation.facts({}).at("torch");
  check_needs(subject, result.torch, installation);
  const Expectation expected = subject.expected_on(result.torch);
  CaseRun seen = run_once(subject, installation);
  result.status = status_of(seen, expected);
  result.reason = seen.summary;
  for (auto left = installation.settings().retries;
       left > 0 && !result.ok() && !one_of(result.status, {"FLAKY", "TIMEOUT"}); --left) {
    CaseRun again = run_once(subject, installation);
    if (same_failure(again.signature, seen.signature)) continue;
    result.status = "FLAKY";
    const auto told = [](const CaseRun& run) {
      return run.summary.empty() ? run.outcome : run.summary;
    };
    result.reason = fmt::format("one run gave: {}; another: {}", told(seen), told(again));
    if (seen.outcome == "pass") seen = std::move(again);
  }
  result.outcome = seen.outcome;
  result.signature = seen.signature;
  result.expected = expected.signatures.empty() ? expected.outcome : expected.signatures[0];
  result.agreement = seen.agreement;
  if (result.status == "XPASS")
    result.reason = "passes, but was expected to give: " + result.expected;
  return seen.details;
}

bool is_required(Need lacking, const CaseOptions& options) {
  return std::ranges::any_of(options.required, [&](const std::string& name) {
    return name == "all" || lacking == (name == "gpu" ? Need::Gpu : Need::VectorIsa);
  });
}

}  // namespace

void check_needs(const Case& subject, const std::string& torch, Installation& installation) {
  if (!in_range(torch, subject.needs_torch))
    throw Unavailable("needs torch " + subject.needs_torch);
  if (subject.needs_gpu && installation.facts(any_gpu_graph()).at("gpus") == 0)
    throw Unavailable("needs a GPU", Need::Gpu);
  if (subject.needs_vector_isa && installation.toolchain_facts().value("isa", "").empty())
    throw Unavailable(
        "needs vector kernels, and Inductor emits scalar ones here; see fxreduce doctor",
        Need::VectorIsa);
}

Settings case_settings(const Case& subject, const CaseOptions& options) {
  Flags flags = options.flags;
  flags.values.emplace_back("python", options.python);
  return merge_settings(flags, subject.config, subject.settings);
}

std::pair<CaseResult, Json> run_case(const Listed& listed, const CaseOptions& options, Pool& pool) {
  const Stopwatch clock;
  CaseResult result{.name = listed.name, .file = listed.file, .python = options.python};
  Json details = Json::object();
  try {
    if (!listed.error.empty()) throw InputError(listed.error);
    const Case subject = read_case(listed.file, listed.name);
    result.link = subject.link;
    Installation installation(case_settings(subject, options), pool);
    details = judge_case(subject, installation, result);
  } catch (const Interrupted&) {
    throw;
  } catch (const Unavailable& missing) {
    result.status = is_required(missing.need, options) ? "FAIL" : "UNSUPPORTED";
    result.outcome = "unsupported";
    result.reason = missing.what();
  } catch (const std::exception& fault) {
    result.status = "ERROR";
    result.reason = fault.what();
  }
  result.seconds = clock.seconds();
  return {std::move(result), std::move(details)};
}

}  // namespace fxr
