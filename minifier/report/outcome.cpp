#include "minifier/report/outcome.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"

namespace fxr {
namespace {

std::string told_diagnosis(const Result& result) {
  std::string out;
  if (!result.users_line.empty())
    out += fmt::format("in your program{}: {}\n",
                       result.rank.empty() ? "" : ", on rank " + result.rank, result.users_line);
  std::vector<std::string> outcomes;
  for (const auto& [name, verdict] : result.diagnosis.by_backend)
    outcomes.push_back(fmt::format("{}: {}", name, to_string(verdict.outcome)));
  if (!outcomes.empty()) out += "by torch.compile backend: " + join(outcomes, ", ") + "\n";
  if (const auto& part = result.diagnosis.part)
    out += fmt::format("passes without the {} {} ({})\n", part->kind, part->name, part->file);
  return out;
}

std::string told_workaround(const Workaround& found, const fs::path& folder) {
  if (found.patch.empty()) {
    if (found.why_none.empty()) return "";
    return fmt::format(
        "\nNo workaround: {}\n{}\n", found.why_none,
        found.tried.empty() ? "" : "These did not help:\n  " + join(found.tried, "\n  ") + "\n");
  }
  return fmt::format(
      "\nWorkaround: {}.\n{}\nCost: {}.\n\n{}\nIt has not been applied. To apply it: patch -p1 -d "
      "{} -i {}\n\n",
      found.what, found.test, found.cost, found.patch, shell_quote(found.root.native()),
      shell_quote(fs::absolute(folder / kPatchName).native()));
}

std::string told_privacy(const Progress& progress) {
  const auto kept = worth_telling(progress.kept);
  if (!progress.is_public) return "Do not post this yet: it still holds your names or values.\n";
  if (kept.empty()) return "";
  return fmt::format("{}\n  {}\n",
                     progress.complete
                         ? "Before you post it: the failure needs these from your program, so the "
                           "repro keeps them:"
                         : "Before you post it: the repro keeps these from your program:",
                     join(kept, "\n  "));
}

}  // namespace

std::string render_outcome(const Result& result, const fs::path& folder) {
  const Progress& progress = result.progress;
  const Verdict& verdict = progress.verdict;
  if (!result.reduced) {
    const auto why =
        progress.before.count == 0
            ? ""
            : fmt::format(": the graph {}{}", verdict.failed() ? "gives " : "", verdict.summary());
    return "nothing to reduce" + why + "\n" + join(result.notes, "\n");
  }
  return fmt::format(
      "{}\n{} -> {} in {:.1f} s, {}; {} {}{}\n{}{}{}{}{}{}\n{}",
      result.findings.empty() ? verdict.summary() : result.findings, progress.before.count,
      plural(progress.after.count, progress.after.unit), result.seconds,
      plural(result.trials, "trial"), progress.verified ? "verified" : "NOT verified",
      progress.by_test ? "by the --test command" : "in a fresh interpreter",
      result.stage.empty() ? "" : "; stage at fault: " + result.stage, told_diagnosis(result),
      result.notes.empty() ? "" : join(result.notes, "\n") + "\n", result.stale_reads,
      told_workaround(result.workaround, folder), told_privacy(progress),
      (folder / result.place() / "repro.py").string(),
      (folder / result.place() / "report.md").string());
}

}  // namespace fxr
