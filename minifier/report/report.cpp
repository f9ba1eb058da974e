#include "minifier/report/report.hpp"

#include <fmt/format.h>

#include "harness/base/markup.hpp"
#include "harness/base/resources.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

constexpr std::size_t kReportStackLines = 24;

std::string failure_section(const Result& result) {
  const Verdict& verdict = result.standing.verdict;
  const auto in_program = result.stale_reads.empty() ? ""
                                                     : "\n## The stale read in the program\n\n" +
                                                           markdown_block(result.stale_reads);
  if (!result.findings.empty())
    return "## Failure\n\n" + markdown_block(result.findings) + in_program;
  auto out = fmt::format("## Failure\n\n{}\n\n", markdown_code(verdict.summary()));
  if (!result.stage.empty()) out += fmt::format("- Stage at fault: {}\n", result.stage);
  if (!result.inductor_part.empty())
    out += fmt::format("- The compiler bisector names {}\n", markdown_code(result.inductor_part));
  out += fmt::format("- Signature: {}\n", markdown_code(verdict.signature));
  if (result.standing.rate)
    out += fmt::format("- Flaky: it failed in {} of {} runs\n", result.standing.rate->failures,
                       result.standing.rate->runs);
  for (const auto& note : result.notes) out += fmt::format("- {}\n", note);
  const auto heading = verdict.signal + verdict.exception;
  const auto detail =
      (verdict.stack.empty() ? "" : "  " + last_lines(verdict.stack, kReportStackLines) + "\n") +
      heading + (heading.empty() || verdict.message.empty() ? "" : ": ") +
      shorten(verdict.message, 3000);
  return out + "\n" + markdown_block(detail) + in_program;
}

std::string repro_section(const Result& result, const Repro& repro) {
  const Standing& standing = result.standing;
  std::string status = result.confirmation.empty()
                           ? "The script failed in the same way in a fresh interpreter."
                           : result.confirmation;
  if (!standing.verified) status = "The script has **not** been confirmed in a fresh interpreter.";
  auto out = fmt::format("\n## Repro\n\nReduced from {} to {}{}. {}\n\n{}",
                         plural(standing.before.count, standing.before.unit), standing.after.count,
                         standing.complete ? "" : "; the search did not run to its end", status,
                         markdown_block(repro.script, "python"));
  if (!repro.data.empty()) out += "\nIt reads the `input-*` files beside it; attach them too.\n";
  return out;
}

std::string source_section(const Result& result) {
  std::string rows;
  for (const auto& [part, source] : result.origins)
    rows += fmt::format("| `{}` | {} |\n", part, markdown_code(shorten(source, 300)));
  return rows.empty() ? "" : "\n## Where the ops come from\n\n| op | source |\n|---|---|\n" + rows;
}

std::string findings_section(const Result& result) {
  std::string out;
  if (!result.standing.variants.empty()) out += "\n## What matters\n\n";
  for (const auto& variant : result.standing.variants)
    out += fmt::format("- It passes {}.\n", variant);
  if (!result.other_failures.empty()) out += "\n## Other failures met on the way\n\n";
  for (const auto& [folder, verdict] : result.other_failures)
    out += fmt::format("- {}: {}\n", markdown_code(folder), markdown_code(verdict.summary()));
  return out;
}

std::string versions_section(const Json& facts) {
  std::string out;
  for (const auto* key :
       {"torch", "python", "platform", "compiler_version", "isa", "cuda", "gpu"}) {
    const auto value = facts.value(key, "");
    if (!value.empty())
      out += fmt::format(
          "{}: {}\n",
          key == std::string_view("isa") ? "vector ISA" : replace_all(key, "_version", ""), value);
  }
  return "\n## Versions\n\n" + markdown_block(out + fmt::format("fxreduce: {}", version()));
}

}  // namespace

std::string render_report(const Result& result, const Repro& repro) {
  return failure_section(result) + repro_section(result, repro) + source_section(result) +
         findings_section(result) + versions_section(result.facts);
}

std::string render_outcome(const Result& result, const fs::path& folder) {
  const Standing& standing = result.standing;
  const Verdict& verdict = standing.verdict;
  if (!result.reduced) {
    const auto why =
        standing.before.count == 0
            ? ""
            : fmt::format(": the graph {}{}", verdict.failed() ? "gives " : "", verdict.summary());
    return "nothing to reduce" + why + "\n" + join(result.notes, "\n");
  }
  return fmt::format(
      "{}\n{} -> {} in {:.1f} s, {}; {} in a fresh interpreter{}\n{}{}\n{}",
      result.findings.empty() ? verdict.summary() : result.findings, standing.before.count,
      plural(standing.after.count, standing.after.unit), result.seconds,
      plural(result.trials, "trial"), standing.verified ? "verified" : "NOT verified",
      result.stage.empty() ? "" : "; stage at fault: " + result.stage,
      (result.notes.empty() ? "" : join(result.notes, "\n") + "\n") + result.stale_reads,
      (folder / "repro.py").string(), (folder / "report.md").string());
}

}  // namespace fxr
