#pragma once

#include <ostream>

#include "cli/workflows/suite/summary.hpp"
#include "minifier/report/folder.hpp"

namespace fxr {

/// For a terminal: what needs attention, and the counts.
std::string render_text(const Summary& summary);
/// For a CI job's summary page.
std::string render_markdown(const Summary& summary);

/// These two hold logs, so they are streamed.
void write_junit(const Summary& summary, std::ostream& out);
void write_html(const Summary& summary, std::ostream& out);

/// Writes results.json, junit.xml, summary.md and index.html, each in one step.
void write_reports(const Summary& summary, OutputFolder& folder);

/// "3 PASS, 1 FAIL".
std::string count_line(const Summary& summary);
/// "was SIGSEGV in run, now PASS".
std::string describe(const Change& change, const Summary& summary);

}  // namespace fxr
