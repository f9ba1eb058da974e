#include "minifier/output.hpp"

#include <fmt/format.h>

#include "harness/base/hash.hpp"
#include "harness/formats/repro.hpp"
#include "minifier/report.hpp"

namespace fxr {
namespace {

constexpr std::size_t kMostOtherFailures = 10;

}  // namespace

std::string Output::write_script(const fs::path& folder, const Program& program,
                                 const Verdict& verdict) const {
  const ReproNotes notes{
      .summary = verdict.signature,
      .signal = verdict.signal,
      .time_limit = verdict.outcome == Outcome::Timeout ? hang_limit : 0,
      .memory_limit = verdict.message == "over the memory limit" ? lab_.memory_limit() : 0};
  // A module that was given as a file goes with the script, which imports it.
  make_directory(folder);
  for (const auto& module : program.context.imports) {
    for (const auto& place : lab_.settings().import_folders) {
      const auto file = fs::path(place) / (module + ".py");
      if (is_file(file)) write_file(folder / file.filename(), read_file(file));
    }
  }
  return write_repro(program, notes, folder, lab_.workspace().store());
}

void Output::write(const Result& result) const {
  const auto script = write_script(folder_, result.program, result.verdict);
  write_file(folder_ / "report.md", render_report(result, script));
  write_file(folder_ / "case.yaml",
             render_case(result, folder_, {hang_limit, lab_.memory_limit()}));
}

void Output::write_beside(const std::string& name, const Program& program,
                          const Verdict& verdict) const {
  write_script(folder_ / name, program, verdict);
}

void Output::keep_other_failure(const Program& program, const Verdict& verdict,
                                Result& result) const {
  // A candidate has a shorter time limit than the user's, so running into it proves nothing.
  // Where eager is under test, a malformed candidate raises too.
  if (verdict.outcome == Outcome::Exception && verdict.phase == "eager") return;
  if (verdict.outcome == Outcome::Timeout || verdict.signature == result.verdict.signature) return;
  const auto name = fmt::format("other/{}-{}", to_string(verdict.outcome),
                                digest(verdict.signature).substr(0, 8));
  auto& kept = result.other_failures;
  if (kept.size() >= kMostOtherFailures ||
      std::ranges::any_of(kept, [&](const auto& other) { return other.first == name; }))
    return;
  write_beside(name, program, verdict);
  kept.emplace_back(name, verdict);
}

}  // namespace fxr
