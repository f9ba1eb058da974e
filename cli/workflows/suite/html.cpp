#include <fmt/format.h>

#include "cli/workflows/suite/page.hpp"
#include "cli/workflows/suite/reports.hpp"
#include "cli/workflows/suite/svg.hpp"
#include "harness/base/hash.hpp"
#include "harness/base/markup.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

std::string anchor_of(const CaseResult& result) { return "r" + digest(result.key()).substr(0, 12); }

/// Only a result with something to tell has a section.
std::string linked(const CaseResult& result, const std::string& content) {
  return result.status == "PASS" || result.file.empty()
             ? content
             : fmt::format(R"(<a href="#{}">{}</a>)", anchor_of(result), content);
}

void write_details(const Json& details, bool open, std::ostream& out) {
  if (details.contains("graph") && details.at("graph").is_array())
    out << "<figure>" << graph_svg(details.at("graph")) << "</figure>\n";
  for (const auto& finding : details.value("findings", Json::array())) {
    out << "<p><b>" << escape_xml(finding.value("invariant", ""))
        << "</b>: " << escape_xml(finding.value("remedy", "")) << "</p><figure>"
        << timeline_svg(finding.at("timeline")) << "</figure>\n";
  }
  for (const auto* part : {"log", "repro"}) {
    const auto text = details.value(part, "");
    if (!text.empty())
      out << fmt::format("<details{}><summary>{}</summary><pre>{}</pre></details>\n",
                         open ? " open" : "", part, escape_xml(text));
  }
}

void write_news(const Summary& summary, std::ostream& out) {
  for (const auto& problem : summary.problems)
    out << "<p>" << badge("INCOMPLETE") << ' ' << escape_xml(problem) << "</p>\n";
  if (summary.changes) {
    out << "<h2>Since the baseline</h2>\n"
        << (summary.changes->empty() ? "<p>No change.</p>" : "") << "<ul>\n";
    for (const auto& change : *summary.changes) {
      const CaseResult& result = summary.results[change.result];
      out << fmt::format(
          "<li>{} {} ({}): {}</li>\n", badge(change.kind), linked(result, escape_xml(result.name)),
          escape_xml(summary.column(result.python)), escape_xml(describe(change, summary)));
    }
    out << "</ul>\n";
  }
  if (!summary.groups.empty()) out << "<h2>New failures</h2>\n";
  for (const auto& group : summary.groups) {
    std::vector<std::string> names;
    for (const auto index : group.results)
      names.push_back(linked(summary.results[index], escape_xml(summary.results[index].name)));
    out << fmt::format("<p><code>{}</code>: {}</p>\n", escape_xml(group.signature),
                       join(names, ", "));
    if (group.details.is_object()) write_details(group.details, false, out);
  }
}

void write_matrix(const Summary& summary, std::ostream& out) {
  out << "<h2>Cases</h2>\n<input type=\"checkbox\" id=\"quiet\"> <label for=\"quiet\">Only what "
         "needs attention</label>\n<table><thead><tr><th>case</th>";
  for (const auto& python : summary.pythons)
    out << "<th>" << escape_xml(summary.column(python)) << "</th>";
  out << "</tr></thead><tbody>\n";
  for (auto first = summary.results.begin(); first != summary.results.end();) {
    const auto last = std::find_if(first, summary.results.end(), [&](const CaseResult& result) {
      return result.name != first->name;
    });
    out << (std::ranges::all_of(first, last, &CaseResult::ok) ? "<tr class=\"expected\">" : "<tr>")
        << "<td>" << escape_xml(first->name) << "</td>";
    for (const auto& python : summary.pythons) {
      const auto cell = std::ranges::find(first, last, python, &CaseResult::python);
      out << "<td>" << (cell == last ? "" : linked(*cell, badge(cell->status))) << "</td>";
    }
    out << "</tr>\n";
    first = last;
  }
  out << "</tbody></table>\n";
}

}  // namespace

void write_html(const Summary& summary, std::ostream& out) {
  out << page_head("fxreduce suite") << "<p>" << escape_xml(count_line(summary)) << "</p>\n";
  write_news(summary, out);
  write_matrix(summary, out);
  std::map<std::string, std::string> columns;
  for (const auto& python : summary.pythons) columns[python] = summary.column(python);
  for (const bool expected : {false, true}) {
    const auto write_section = [&](const CaseResult& result, const Json& details) {
      if (result.status == "PASS" || result.ok() != expected) return;
      out << fmt::format(R"(<section id="{}"{}><h3>{} {} <small>{}</small></h3><p>{}</p>)",
                         anchor_of(result), expected ? " class=\"expected\"" : "",
                         badge(result.status), escape_xml(result.name),
                         escape_xml(columns[result.python]), escape_xml(result.reason));
      if (result.status == "CHANGED")
        out << "<p>Expected: <code>" << escape_xml(result.expected) << "</code></p>";
      if (result.link.starts_with("https://") || result.link.starts_with("http://"))
        out << fmt::format(R"(<p><a href="{0}">{0}</a></p>)", escape_xml(result.link));
      write_details(details, !expected, out);
      out << "</section>\n";
    };
    for (const auto& log : summary.logs) log.for_each(write_section);
  }
  out << "</body></html>\n";
}

}  // namespace fxr
