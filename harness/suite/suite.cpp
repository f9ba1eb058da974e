#include "harness/suite/suite.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/hash.hpp"
#include "harness/base/text.hpp"
#include "harness/trial/lab.hpp"
#include "harness/trial/turns.hpp"

namespace fxr {
namespace {

std::vector<std::string> pythons_of(const Flags& flags, const Settings& settings) {
  std::vector<std::string> pythons;
  for (const auto& [key, value] : flags.values) {
    if (key == "python" && std::ranges::count(pythons, choose_python(value)) == 0)
      pythons.push_back(choose_python(value));
  }
  if (pythons.empty()) pythons.push_back(choose_python(settings.python));
  return pythons;
}

}  // namespace

std::int64_t shard_of(const std::string& name, std::int64_t shards) {
  return static_cast<std::int64_t>(hash64(name) % static_cast<std::uint64_t>(shards)) + 1;
}

std::vector<Listed> chosen_cases(const SuiteOptions& options) {
  auto cases = find_cases(options.roots, options.selection);
  if (cases.empty())
    throw InputError(join(options.roots, ", "),
                     "no case was found, or none is chosen by the filters");
  return cases;
}

void run_suite(const SuiteOptions& options, Pool& pool) {
  const Settings settings = merge_settings(options.flags);
  auto cases = chosen_cases(options);
  std::erase_if(cases, [&](const Listed& listed) {
    return shard_of(listed.name, options.shards) != options.shard;
  });
  RunHeader header{.shard = options.shard,
                   .shards = options.shards,
                   .pythons = pythons_of(options.flags, settings)};
  for (const auto& listed : cases) header.names.push_back(listed.name);
  const ResultLog log(options.folder);
  log.start(header, options.resume);
  std::set<std::string> done;
  log.for_each([&](const CaseResult& result, const Json&) { done.insert(result.key()); });

  const std::size_t total = cases.size() * header.pythons.size();
  std::size_t next = 0;
  std::size_t finished = done.size();
  take_turns(settings.jobs > 0 ? settings.jobs : available_cores(), [&] {
    while (next < total) {
      const Listed& listed = cases[next % cases.size()];
      const auto& python = header.pythons[next++ / cases.size()];
      if (done.contains(CaseResult{.name = listed.name, .python = python}.key())) continue;
      const auto [result, details] =
          run_case(listed, {options.flags, python, options.required}, pool);
      log.append(result, details);
      say(fmt::format("[{}/{}] {} {}{}", ++finished, total, result.status, first_line(result.name),
                      header.pythons.size() > 1 ? " on " + python : ""));
      let_others_run([] {});
    }
  });
}

std::size_t update_expectations(const Summary& summary) {
  std::size_t updated = 0;
  for (const auto& result : summary.results) {
    if (!one_of(result.status, {"FAIL", "XPASS", "CHANGED"}) || result.outcome == "unsupported")
      continue;
    try {
      update_case(result.file, result.torch, result.outcome, result.signature);
      ++updated;
    } catch (const InputError& fault) {
      warn(fault.what());
    }
  }
  return updated;
}

}  // namespace fxr
