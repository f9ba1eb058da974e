#include "cli/workflows/triage/reports.hpp"

#include <fmt/format.h>

#include <ostream>

#include "cli/workflows/suite/details.hpp"
#include "cli/workflows/suite/page.hpp"
#include "harness/base/markup.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

fs::path result_folder(const Bug& bug) {
  return fs::path(bug.folder) / (bug.is_public ? "" : kPrivateFolder);
}

std::string guilty_part(const Bug& bug) {
  return bug.part ? fmt::format("the {} {} ({})", bug.part->kind, bug.part->name, bug.part->file)
                  : "";
}

std::string link_to(const fs::path& file) {
  std::string address = "./";
  for (const char c : file.native())
    address += is_word(c) || contains("/.-", {&c, 1})
                   ? std::string(1, c)
                   : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  return fmt::format(R"(<a href="{}">{}</a>)", address, escape_xml(file.filename().native()));
}

void write_overview(const Triage& triage, std::ostream& out) {
  out << "<h2>Bugs</h2>\n<table><thead><tr><th>failures</th><th>bug</th><th>stage</th><th>repro"
         "</th></tr></thead><tbody>\n";
  for (std::size_t at = 0; at < triage.groups.size(); ++at) {
    const auto& [bug, failures] = triage.groups[at];
    out << fmt::format(
        R"(<tr><td>{}</td><td><a href="#bug-{}">{}</a><br><small>{}</small></td><td class="word">{}</td>)"
        R"(<td class="word">{}{}</td></tr>)"
        "\n",
        failures.size(), at + 1, escape_xml(shorten(bug.summary, 140)), escape_xml(bug.folder),
        escape_xml(bug.stage), plural(bug.lines, "line"),
        bug.verified ? "" : " " + badge("UNVERIFIED"));
  }
  out << "</tbody></table>\n";
}

void write_bug(const BugGroup& group, std::size_t number, const fs::path& home, std::ostream& out) {
  const auto& [bug, failures] = group;
  const auto place = result_folder(bug);
  out << fmt::format(R"(<section id="bug-{0}"><h3>{0}. {1}</h3>)"
                     "\n<table>\n",
                     number, escape_xml(bug.summary));
  const auto row = [&](std::string_view label, const std::string& html) {
    if (!html.empty()) out << fmt::format("<tr><th>{}</th><td>{}</td></tr>\n", label, html);
  };
  row("stage", escape_xml(bug.stage));
  row("guilty part", escape_xml(guilty_part(bug)));
  row("in your code", escape_xml(bug.users_line));
  row("workaround", bug.workaround.empty() ? "none was found" : escape_xml(bug.workaround));
  row("files", fmt::format("{}, {}{}{}", link_to(place / "repro.py"), link_to(place / "report.md"),
                           bug.verified ? "" : " " + badge("UNVERIFIED"),
                           bug.is_public ? "" : " " + badge("PRIVATE")));
  out << "</table>\n<pre>" << escape_xml(excerpt(home / place / "repro.py")) << "</pre>\n";
  if (!bug.workaround.empty())
    out << "<details><summary>patch</summary><pre>"
        << escape_xml(excerpt(home / bug.folder / kPatchName)) << "</pre></details>\n";
  out << "<details><summary>" << plural(failures.size(), "failure") << "</summary><ul>\n";
  for (const auto& name : failures) out << "<li>" << escape_xml(name) << "</li>\n";
  out << "</ul></details></section>\n";
}

void write_others(const Triage& triage, FailureResult::Is is, std::string_view title,
                  std::ostream& out) {
  if (std::ranges::count(triage.results, is, &FailureResult::is) == 0) return;
  out << "<h2>" << title << "</h2>\n<ul>\n";
  for (const FailureResult& found : triage.results) {
    if (found.is == is)
      out << fmt::format("<li><b>{}</b><br>{}</li>\n", escape_xml(found.name),
                         escape_xml(found.reason));
  }
  out << "</ul>\n";
}

}  // namespace

std::string render_text(const Triage& triage, const fs::path& home) {
  std::string text;
  for (const auto& [bug, failures] : triage.groups) {
    text += fmt::format("{}: {}{}\n  {}\n", plural(failures.size(), "failure"),
                        shorten(bug.summary, 160), bug.verified ? "" : " (NOT verified)",
                        (home / result_folder(bug) / "repro.py").native());
    if (!bug.workaround.empty()) text += "  " + (home / bug.folder / kPatchName).native() + "\n";
  }
  for (const FailureResult& found : triage.results) {
    if (found.is == FailureResult::Is::Open)
      text += fmt::format("left open: {}: {}\n", found.name, shorten(found.reason, 300));
  }
  for (const auto& problem : triage.problems) text += "incomplete: " + problem + "\n";
  return fmt::format("{}{}\n{}", text, triage.count_line(), (home / "index.html").native());
}

void write_page(const Triage& triage, const fs::path& home, std::ostream& out) {
  out << page_head("fxreduce triage") << "<p>" << escape_xml(triage.count_line()) << "</p>\n";
  for (const auto& problem : triage.problems)
    out << "<p>" << badge("INCOMPLETE") << ' ' << escape_xml(problem) << "</p>\n";
  if (!triage.groups.empty()) write_overview(triage, out);
  for (std::size_t at = 0; at < triage.groups.size(); ++at)
    write_bug(triage.groups[at], at + 1, home, out);
  write_others(triage, FailureResult::Is::Open, "Left open", out);
  write_others(triage, FailureResult::Is::NotCompilers, "Not the compiler's", out);
  out << "</body></html>\n";
}

void write_reports(const Triage& triage, OutputFolder& folder) {
  folder.write("results.json", dump_json(encode(triage), 2) + "\n");
  folder.stream("index.html", [&](std::ostream& out) { write_page(triage, folder.path(), out); });
}

}  // namespace fxr
