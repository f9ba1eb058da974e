#include "cli/workflows/suite/page.hpp"

#include <fmt/format.h>

#include "harness/base/markup.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

constexpr std::string_view kPageHead = R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>TITLE</title>
<style>
:root { color-scheme: light dark; --line: #8886; --soft: #8881; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem; }
h3, td, li, p { overflow-wrap: anywhere; }
.word { white-space: nowrap; }
table { border-collapse: collapse; }
th, td { text-align: left; padding: .25rem 1.5rem .25rem 0; border-bottom: 1px solid var(--line); }
section { border-top: 1px solid var(--line); margin-top: 1.5rem; }
pre, figure { overflow-x: auto; margin: .5rem 0; }
pre { background: var(--soft); padding: .75rem; font-size: 13px; }
summary, label { cursor: pointer; }
.status { font: 600 12px system-ui; padding: .15rem .5rem; border-radius: 4px; color: #fff; background: #b3261e; white-space: nowrap; }
.PASS, .fixed { background: #1e7a3c; } .XFAIL { background: #4f6587; } .UNSUPPORTED { background: #6d6d6d; }
.XPASS, .FLAKY, .changed { background: #9a5b00; }
#quiet:checked ~ table .expected, #quiet:checked ~ .expected { display: none; }
svg text { font: 13px monospace; fill: currentColor; text-anchor: middle; }
svg path { fill: none; stroke: #888; stroke-width: 1.5; }
svg .op { fill: Canvas; stroke: #4f7fc7; stroke-width: 1.5; } svg .input { fill: var(--soft); stroke: var(--line); }
svg .alive { stroke: #2e9a52; stroke-width: 4; } svg .dead { stroke: #d2453c; stroke-width: 4; stroke-dasharray: 6; }
svg circle { fill: #2e9a52; } svg .killed, svg .read { fill: #d2453c; }
</style></head><body>
<h1>TITLE</h1>
)";

}  // namespace

std::string page_head(std::string_view title) {
  return replace_all(std::string(kPageHead), "TITLE", escape_xml(title));
}

std::string badge(const std::string& word) {
  return fmt::format(R"(<span class="status {0}">{0}</span>)", escape_xml(word));
}

}  // namespace fxr
