#include "minifier/source/lift.hpp"

#include "harness/base/text.hpp"

namespace fxr {

Surveys survey(const Source& source, SourceRequest compiling, ProgramJobs& jobs, double timeout,
               const std::function<void(const Verdict&)>& meanwhile) {
  compiling.purpose = SourceRequest::Purpose::Survey;
  constexpr double kLeastGrace = 10;
  const Ticket uncompiled = jobs.start(
      source,
      {.purpose = compiling.purpose, .backend = SourceRequest::kUncompiled, .seed = compiling.seed},
      timeout);
  const Ticket compiled = jobs.start(source, compiling, timeout);
  const std::array both{uncompiled, compiled};
  auto [ticket, first] = jobs.finish(both);
  if (ticket == uncompiled) {
    meanwhile(first.verdict);
    return {std::move(first), jobs.finish({&compiled, 1}).second};
  }
  if (first.verdict.failed())
    jobs.hurry(uncompiled, std::max(kLeastGrace, 2 * first.verdict.seconds));
  auto second = jobs.finish({&uncompiled, 1}).second;
  meanwhile(second.verdict);
  return {std::move(second), std::move(first)};
}

Proposals<Source> propose_lifted(const Source& source, const Surveys& surveys, bool minimal,
                                 ProgramJobs& jobs, double timeout) {
  const SourceRequest request{
      .purpose = SourceRequest::Purpose::Lift,
      .backend = SourceRequest::kUncompiled,
      .surveys = {surveys.uncompiled.folder / "found.json", surveys.compiled.folder / "found.json"},
      .minimal = minimal,
      .is_test = jobs.is_test && source.lifts == 0};
  if (!std::ranges::all_of(request.surveys, is_file)) return {};
  const auto folder = jobs.run(source, request, timeout).folder;
  if (!is_file(folder / "found.json")) return {};
  std::multimap<std::tuple<bool, bool, std::size_t>, Source> ordered;
  for (const Json& found : Json::parse(read_file(folder / "found.json"))) {
    Source lifted = source.with_text(found.at("text"));
    ++lifted.lifts;
    lifted.check = found.value("check", "");
    for (const std::string name : found.at("files")) lifted.files[name] = folder / name;
    for (const std::string name : found.at("library_names")) lifted.library_names.insert(name);
    const auto lines = code_lines(lifted.text);
    ordered.emplace(
        std::tuple(found.at("imports_library").get<bool>(), found.at("exact").get<bool>(), lines),
        std::move(lifted));
  }
  Proposals<Source> proposals;
  for (auto& entry : ordered)
    proposals.push_back({.make = [lifted = std::move(entry.second)] { return lifted; }});
  return proposals;
}

}  // namespace fxr
