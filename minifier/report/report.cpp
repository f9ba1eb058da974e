#include "minifier/report/report.hpp"

#include <fmt/format.h>

#include "harness/base/markup.hpp"
#include "harness/base/resources.hpp"
#include "harness/base/text.hpp"
#include "minifier/share/paths.hpp"

namespace fxr {
namespace {

constexpr std::size_t kReportStackLines = 24;

std::string title(const Result& result) {
  constexpr std::size_t kMostOps = 3;
  const Verdict& verdict = result.progress.verdict;
  std::vector<std::string> ops;
  for (const auto& op : result.ops) {
    add_once(ops, op);
  }
  auto what = shorten(without_paths(verdict.summary()), 90);
  if (verdict.outcome == Outcome::Mismatch && result.findings.empty()) what = "Wrong result";
  if (verdict.outcome == Outcome::Crash && !verdict.signal.empty()) what = verdict.signal;
  if (verdict.outcome == Outcome::Timeout) what = "Hang";
  if (!ops.empty() && ops.size() <= kMostOps) what += " with " + join(ops, ", ");
  // A message may hold anything, so only a title that is made of our own words goes bare.
  const bool is_plain = std::ranges::all_of(what, [](char c) {
    return is_word(c) || contains(" ,", {&c, 1});
  });
  return fmt::format(
      "[{}] {}", result.stage.empty() ? "torch.compile" : result.stage,
      is_plain && !contains_any(what, {" _", "_ ", "_,"}) ? what : markdown_code(what));
}

std::string warnings(const Result& result) {
  constexpr std::size_t kMostNamed = 8;
  std::string out;
  auto kept = worth_telling(result.progress.kept);
  const auto more =
      kept.size() > kMostNamed ? fmt::format(", and {} more", kept.size() - kMostNamed) : "";
  kept.resize(std::min(kept.size(), kMostNamed));
  if (!result.progress.is_public) {
    out += "> **Do not post this:** it has not been cleared of your names and values.\n\n";
  } else if (!kept.empty()) {
    out += fmt::format("> **Before you post this:** the repro keeps {}{} from your program.\n\n",
                       markdown_code(join(kept, ", ")), more);
  }
  if (result.holds_library_code)
    out +=
        "> **Before you post this:** the repro holds code that was copied from a library, whose "
        "licence applies to it.\n\n";
  return out;
}

std::string repro_section(const Result& result, const Repro& repro) {
  const Progress& progress = result.progress;
  std::string status = result.confirmation.empty()
                           ? "The script failed in the same way in a fresh interpreter."
                           : result.confirmation;
  if (!progress.verified) status = "The script has **not** been confirmed in a fresh interpreter.";
  if (progress.by_test) status = "Only a command given to `--test` has judged the script.";
  auto out = fmt::format("{}\n\nReduced from {} to {}{}. {}\n\n{}",
                         markdown_code(progress.verdict.summary()),
                         plural(progress.before.count, progress.before.unit), progress.after.count,
                         progress.complete ? "" : "; the search did not run to its end", status,
                         markdown_block(repro.script, "python"));
  if (!repro.data.empty()) out += "\nIt reads the `input-*` files beside it; attach them too.\n";
  return out;
}

std::string ablation_section(const Result& result) {
  std::string rows;
  for (const auto& [name, verdict] : result.diagnosis.by_backend)
    rows += fmt::format("| `{}` | {} |\n", name,
                        verdict.outcome == Outcome::Pass
                            ? "passes"
                            : markdown_code(shorten(verdict.summary(), 120)));
  return rows.empty() ? "" : "\n| torch.compile backend | outcome |\n|---|---|\n" + rows;
}

std::string findings_section(const Result& result) {
  const Progress& progress = result.progress;
  std::string out;
  if (!result.stage.empty()) out += fmt::format("- Stage at fault: {}\n", result.stage);
  if (const auto& part = result.diagnosis.part)
    out += fmt::format("- It passes without the {} {}, of {}.\n", part->kind,
                       markdown_code(part->name), markdown_code(part->file));
  for (const auto& variant : progress.variants) out += fmt::format("- It passes {}.\n", variant);
  if (progress.rate)
    out += fmt::format("- Flaky: it failed in {} of {} runs\n", progress.rate->failures,
                       progress.rate->runs);
  if (!result.rank.empty()) out += fmt::format("- It was met on rank {}.\n", result.rank);
  for (const auto& entry : result.diagnosis.kernels)
    out += fmt::format("- The generated code is in `generated/{}`; attach it too.\n", entry.first);
  if (!result.workaround.patch.empty())
    out += fmt::format("- Workaround: {}\n", markdown_code(result.workaround.kind));
  for (const auto& note : result.remarks) out += fmt::format("- {}\n", note);
  out += fmt::format("- Signature: {} (search for it to find duplicates)\n",
                     markdown_code(progress.verdict.signature));
  return "\n" + out;
}

std::string told_stack(const std::string& stack) {
  if (stack.empty()) return "";
  return fmt::format("{}  {}\n", lines(stack).size() > kReportStackLines ? "  ...\n" : "",
                     trim(last_lines(stack, kReportStackLines)));
}

std::string logs_section(const Result& result) {
  Verdict verdict = result.progress.verdict;
  // The script that a trial ran had no comments or blank lines, so its numbers would mislead.
  for (Frame& frame : verdict.frames) frame.line = frame.file == "repro.py" ? 0 : frame.line;
  const auto heading = verdict.signal + verdict.exception;
  auto detail = told_stack(verdict.stack()) + heading +
                (heading.empty() || verdict.message.empty() ? "" : ": ") +
                shorten(without_paths(verdict.message), 3000);
  auto out =
      "\n### Error logs\n\n" + markdown_block(result.findings.empty() ? detail : result.findings);
  if (!result.diagnosis.sanitizer.empty())
    out += "\ncompute-sanitizer says:\n\n" + markdown_block(result.diagnosis.sanitizer);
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
  return "\n### Versions\n\n" + markdown_block(out + fmt::format("fxreduce: {}", version()));
}

}  // namespace

std::string render_report(const Result& result, const Repro& repro) {
  return without_paths(fmt::format("# {}\n\n{}### \U0001F41B Describe the bug\n\n", title(result),
                                   warnings(result)) +
                       repro_section(result, repro) + ablation_section(result) +
                       findings_section(result) + logs_section(result) +
                       versions_section(result.facts));
}

}  // namespace fxr
