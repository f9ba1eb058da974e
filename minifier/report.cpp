#include "minifier/report.hpp"

#include <fmt/format.h>

#include "harness/base/markup.hpp"
#include "harness/base/resources.hpp"
#include "harness/base/text.hpp"
#include "harness/suite/case.hpp"
#include "harness/suite/versions.hpp"

namespace fxr {
namespace {

constexpr std::size_t kReportStackLines = 24;

std::string failure_section(const Result& result) {
  const Verdict& verdict = result.verdict;
  auto out = fmt::format("## Failure\n\n{}\n\n", markdown_code(verdict.summary()));
  if (!result.stage.empty()) out += fmt::format("- Stage at fault: {}\n", result.stage);
  if (!result.inductor_part.empty())
    out += fmt::format("- The compiler bisector names {}\n", markdown_code(result.inductor_part));
  out += fmt::format("- Signature: {}\n", markdown_code(verdict.signature));
  if (result.rate)
    out += fmt::format("- Flaky: it failed in {} of {} runs\n", result.rate->failures,
                       result.rate->runs);
  for (const auto& note : result.notes) out += fmt::format("- {}\n", note);
  const auto heading = verdict.signal + verdict.exception;
  const auto detail =
      (verdict.stack.empty() ? "" : "  " + last_lines(verdict.stack, kReportStackLines) + "\n") +
      heading + (heading.empty() || verdict.message.empty() ? "" : ": ") +
      shorten(verdict.message, 3000);
  return out + "\n" + markdown_block(detail);
}

std::string repro_section(const Result& result, const std::string& script) {
  const auto* status = result.verified
                           ? "The script failed in the same way in a fresh interpreter."
                           : "The script has **not** been confirmed in a fresh interpreter.";
  auto out = fmt::format("\n## Repro\n\nReduced from {} to {}{}. {}\n\n{}",
                         plural(result.ops_before, "op"), result.program.graph.ops(),
                         result.complete ? "" : "; the search did not run to its end", status,
                         markdown_block(script, "python"));
  if (contains(script, "load_tensor("))
    out += "\nIt reads the `input-*.bin` files beside it; attach them too.\n";
  return out;
}

std::string source_section(const Graph& graph) {
  std::string rows;
  for (const auto& node : canonical(graph).nodes) {
    if (!node.source.empty())
      rows += fmt::format("| `{}` | {} |\n", node.name, markdown_code(shorten(node.source, 300)));
  }
  return rows.empty() ? "" : "\n## Where the ops come from\n\n| op | source |\n|---|---|\n" + rows;
}

std::string findings_section(const Result& result) {
  std::string out;
  if (!result.variants.empty()) out += "\n## What matters\n\n";
  for (const auto& variant : result.variants) out += fmt::format("- It passes {}.\n", variant);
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

std::string render_report(const Result& result, const std::string& script) {
  return failure_section(result) + repro_section(result, script) +
         source_section(result.program.graph) + findings_section(result) +
         versions_section(result.facts);
}

std::string render_case(const Result& result, const fs::path& folder, const CaseLimits& limits) {
  const Context& context = result.program.context;
  auto out = fmt::format("version: {}\ninput: repro.py\n", kCaseVersion);
  std::string settings;
  if (result.verdict.outcome != Outcome::Mismatch) settings += "  accuracy: off\n";
  if (context.backend == "libtorch") settings += "  backend: libtorch\n";
  if (result.verdict.outcome == Outcome::Timeout)
    settings += fmt::format("  timeout: {}\n", limits.timeout);
  if (result.verdict.outcome == Outcome::Oom)
    settings += fmt::format("  memory: {}M\n", limits.memory >> 20U);
  auto imports = context.imports;
  for (auto& module : imports) module += is_file(folder / (module + ".py")) ? ".py" : "";
  if (!imports.empty()) settings += fmt::format("  import: [{}]\n", join(imports, ", "));
  if (!context.kernels.empty()) settings += "  allow_code: true\n";
  if (!settings.empty()) out += "settings:\n" + settings;
  if (result.program.graph.uses_device("cuda")) {
    out += "needs:\n  gpu: true\n";
  } else if (std::ranges::count(result.variants, "without vector kernels") > 0) {
    out += "needs:\n  vector_isa: true\n";
  }
  return out + fmt::format("expect:\n  - torch: {}\n    outcome: {}\n    signature: {}\n",
                           yaml_string(">=" + release_of(result.facts.value("torch", ""))),
                           to_string(result.verdict.outcome),
                           yaml_string(result.verdict.signature));
}

}  // namespace fxr
