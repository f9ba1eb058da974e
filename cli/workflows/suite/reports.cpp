#include "cli/workflows/suite/reports.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/markup.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

/// Reasons for skipping, with how many cases each applies to.
std::map<std::string, std::size_t> skip_reasons(const Summary& summary) {
  std::map<std::string, std::size_t> reasons;
  for (const auto& result : summary.results) {
    if (result.status == "UNSUPPORTED") ++reasons[std::string(first_line(result.reason))];
  }
  return reasons;
}

std::string titled(const CaseResult& result, const Summary& summary) {
  return summary.pythons.size() > 1
             ? fmt::format("{} on {}", result.name, summary.column(result.python))
             : result.name;
}

void write_junit_case(const CaseResult& result, const std::string& log, const std::string& suite,
                      std::ostream& out) {
  out << fmt::format(R"(    <testcase name="{}" classname="{}" time="{:.3f}">)",
                     escape_xml(result.name), escape_xml(suite), result.seconds);
  const auto message = escape_xml(fmt::format("{}: {}", result.status, first_line(result.reason)));
  if (result.status == "UNSUPPORTED") {
    out << fmt::format(R"(<skipped message="{}"/>)", message);
  } else if (!result.ok()) {
    out << fmt::format(R"(<{0} type="{1}" message="{2}">{3}</{0}>)",
                       result.status == "ERROR" ? "error" : "failure", escape_xml(result.status),
                       message, escape_xml(log.empty() ? result.reason : log));
  } else if (result.status == "XFAIL") {
    out << "<system-out>" << message << "</system-out>";
  }
  out << "</testcase>\n";
}

}  // namespace

std::string count_line(const Summary& summary) {
  std::vector<std::string> parts;
  for (const auto& [status, count] : summary.counts())
    parts.push_back(fmt::format("{} {}", count, status));
  return parts.empty() ? "no case in this shard" : join(parts, ", ");
}

std::string describe(const Change& change, const Summary& summary) {
  const CaseResult& result = summary.results[change.result];
  return fmt::format("was {}, now {}", change.before,
                     result.signature.empty() ? result.status : result.signature);
}

std::string render_text(const Summary& summary) {
  std::string out;
  for (const auto& result : summary.results) {
    if (!result.ok())
      out += fmt::format("{:<8}{}: {}\n", result.status, titled(result, summary),
                         first_line(result.reason));
  }
  for (const auto& [reason, count] : skip_reasons(summary))
    out += fmt::format("UNSUPPORTED, {}: {}\n", plural(count, "case"), reason);
  if (summary.changes) {
    out +=
        summary.changes->empty() ? "\nNo change since the baseline.\n" : "\nSince the baseline:\n";
    for (const auto& change : *summary.changes)
      out +=
          fmt::format("  {:<8}{}: {}\n", change.kind,
                      titled(summary.results[change.result], summary), describe(change, summary));
  }
  if (!summary.groups.empty()) out += "\nNew failures, by signature:\n";
  for (const auto& group : summary.groups) {
    out += fmt::format("  {}: {}{}\n", plural(group.results.size(), "case"), group.signature,
                       group.minified.empty() ? "" : " -> " + group.minified);
  }
  for (const auto& problem : summary.problems) out += problem + "\n";
  if (summary.exit_code() == kUnavailable) out += "No case could run on this machine.\n";
  return out + "\n" + count_line(summary);
}

std::string render_markdown(const Summary& summary) {
  auto out = fmt::format("## fxreduce suite\n\n{}.\n", count_line(summary));
  for (const auto& problem : summary.problems)
    out += fmt::format("\n**Incomplete:** {}\n", markdown_code(problem));
  const auto table = [&](std::string_view heading, std::string_view columns,
                         const std::string& rows) {
    if (!rows.empty())
      out += fmt::format("\n### {}\n\n{}\n|---|---|---|\n{}", heading, columns, rows);
  };
  const auto row = [](std::string_view word, const std::string& subject, std::string_view detail) {
    return fmt::format("| {} | {} | {} |\n", word, markdown_code(subject),
                       markdown_code(shorten(detail, 300)));
  };
  std::string changes;
  std::string attention;
  std::string groups;
  for (const auto& change : summary.changes.value_or(std::vector<Change>{}))
    changes += row(change.kind, titled(summary.results[change.result], summary),
                   describe(change, summary));
  for (const auto& result : summary.results)
    attention += result.ok() ? "" : row(result.status, titled(result, summary), result.reason);
  for (const auto& group : summary.groups)
    groups += row(std::to_string(group.results.size()), group.signature,
                  group.minified.empty() ? "-" : group.minified);
  if (summary.changes && changes.empty()) out += "\nNo change since the baseline.\n";
  table("Since the baseline", "| change | case | detail |", changes);
  table("Needs attention", "| status | case | detail |", attention);
  table("New failures", "| cases | signature | minified |", groups);
  std::string totals;
  for (const auto& python : summary.pythons) {
    std::map<std::string, std::size_t> counts;
    double seconds = 0;
    for (const auto& result : summary.results) {
      if (result.python != python) continue;
      ++counts[result.status];
      seconds += result.seconds;
    }
    std::vector<std::string> parts;
    parts.reserve(counts.size());
    for (const auto& [status, count] : counts) parts.push_back(fmt::format("{} {}", count, status));
    totals += fmt::format("| {} | {} | {:.0f} s |\n", markdown_code(summary.column(python)),
                          join(parts, ", "), seconds);
  }
  table("By version of torch", "| torch | cases | time in all |", totals);
  constexpr std::size_t kMostListed = 200;
  std::string known;
  std::size_t listed = 0;
  for (const auto& result : summary.results) {
    if (result.status == "XFAIL" && ++listed <= kMostListed)
      known += row(result.outcome, titled(result, summary), result.signature);
  }
  table("Known bugs that are still there", "| outcome | case | signature |", known);
  if (listed > kMostListed)
    out += fmt::format("\nindex.html has the other {}.\n", listed - kMostListed);
  for (const auto& [reason, count] : skip_reasons(summary))
    out += fmt::format("\nNot run, {}: {}\n", plural(count, "case"), markdown_code(reason));
  return out;
}

void write_junit(const Summary& summary, std::ostream& out) {
  out << "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"fxreduce\">\n";
  for (const auto& python : summary.pythons) {
    std::map<std::string, const CaseResult*> left;
    std::map<std::string, std::size_t> counts;
    for (const auto& result : summary.results) {
      if (result.python != python) continue;
      left[result.key()] = &result;
      ++counts[result.ok() || result.status == "ERROR" ? result.status : "failure"];
    }
    const auto suite = summary.column(python);
    out << fmt::format(
               R"(  <testsuite name="{}" tests="{}" failures="{}" errors="{}" skipped="{}">)",
               escape_xml(suite), left.size(), counts["failure"], counts["ERROR"],
               counts["UNSUPPORTED"])
        << '\n';
    for (const auto& log : summary.logs) {
      log.for_each([&](const CaseResult& result, const Json& details) {
        if (left.erase(result.key()) > 0)
          write_junit_case(result, details.value("log", ""), suite, out);
      });
    }
    for (const auto& unfinished : left) write_junit_case(*unfinished.second, "", suite, out);
    out << "  </testsuite>\n";
  }
  for (const auto& problem : summary.problems) {
    out << "  <testsuite name=\"shards\" tests=\"1\" failures=\"0\" errors=\"1\" skipped=\"0\">\n";
    write_junit_case({.name = problem, .status = "ERROR", .reason = problem}, "", "shards", out);
    out << "  </testsuite>\n";
  }
  out << "</testsuites>\n";
}

void write_reports(const Summary& summary, OutputFolder& folder) {
  folder.write("results.json", dump_json(encode(summary), 2) + "\n");
  folder.write("summary.md", render_markdown(summary));
  folder.stream("junit.xml", [&](std::ostream& out) { write_junit(summary, out); });
  folder.stream("index.html", [&](std::ostream& out) { write_html(summary, out); });
}

}  // namespace fxr
