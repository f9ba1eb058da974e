#pragma once

#include "cli/workflows/triage/log.hpp"
#include "minifier/report/folder.hpp"

namespace fxr {

/// For a terminal. `home` is the output folder.
std::string render_text(const Triage& triage, const fs::path& home);
void write_page(const Triage& triage, const fs::path& home, std::ostream& out);
/// Writes results.json and index.html.
void write_reports(const Triage& triage, OutputFolder& folder);

}  // namespace fxr
