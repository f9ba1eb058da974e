#include "harness/case/case.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <set>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/case/versions.hpp"
#include "harness/cudagraph/scenario.hpp"

namespace fxr {
namespace {

std::string version_range(const std::optional<Yaml>& yaml) {
  if (!yaml) return "";
  try {
    in_range("0", yaml->text());
  } catch (const Malformed& fault) {
    yaml->fail(fault.what());
  }
  return yaml->text();
}

Expectation read_expectation(const Yaml& yaml) {
  yaml.allow_keys({"torch", "outcome", "signature"});
  Expectation expectation{
      .torch = version_range(yaml.find("torch")),
      .outcome = yaml.at("outcome").choice(
          {"pass", "crash", "exception", "mismatch", "timeout", "oom", "invalid", "breach"}),
      .line = yaml.line()};
  if (const auto signature = yaml.find("signature")) expectation.signatures = signature->texts();
  if (expectation.outcome != "pass" && expectation.signatures.empty()) {
    yaml.fail(
        "an expected failure needs its signature, or any other failure would pass for it; "
        "`fxreduce run` prints it");
  }
  return expectation;
}

void read_subject(const Yaml& root, Case& out) {
  const auto graph = root.find("input");
  const auto scenario = root.find("scenario");
  const auto program = root.find("program");
  if (static_cast<int>(graph.has_value()) + static_cast<int>(scenario.has_value()) +
          static_cast<int>(program.has_value()) !=
      1) {
    root.fail("a case needs exactly one of input, scenario and program");
  }
  if (program) {
    out.kind = Case::Kind::Program;
    out.program = program->texts();
    if (out.program.empty())
      program->fail("program lists the arguments to Python, such as [app.py, --small]");
    return;
  }
  const Yaml path = graph ? *graph : scenario.value();
  out.input = out.file.parent_path() / path.text();
  out.kind = scenario || is_scenario_file(out.input) ? Case::Kind::Scenario : Case::Kind::Graph;
  if (!is_present(out.input)) path.fail("there is no file " + out.input.string());
}

/// Scenarios and configs are YAML too, and may lie among the cases.
bool is_case_file(const fs::path& path) {
  if (!is_scenario_file(path) || path.filename().native().starts_with('.')) return false;
  if (is_file(path.parent_path() / kNotCases) ||
      is_file(path.parent_path().parent_path() / kNotCases))
    return false;
  if (path.stem() == "case" || path.stem().extension() == ".case") return true;
  const auto text = "\n" + read_tail(path, 1U << 20U);
  return contains_any(text, {"\nexpect:", "\ninput:", "\nscenario:", "\nprogram:"}) ||
         !contains_any(text, {"\nsteps:", "\ngraphs:", "\nversion:", "\nextends:"});
}

std::string default_name(const fs::path& file, const fs::path& root) {
  fs::path name = file == root ? file.filename() : file.lexically_relative(root);
  name.replace_extension();
  if (name.extension() == ".case") name.replace_extension();
  if (name.filename() != "case") return name;
  return name.has_parent_path() ? name.parent_path()
                                : fs::weakly_canonical(file).parent_path().filename();
}

bool is_selected(const std::string& name, const std::optional<std::vector<std::string>>& tags,
                 const Selection& selection) {
  const auto named = [&](const std::string& pattern) {
    return contains(name, pattern) || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  const auto tagged = [&](const std::string& tag) {
    return std::ranges::count(tags.value(), tag) > 0;
  };
  if (!selection.names.empty() && std::ranges::none_of(selection.names, named)) return false;
  return !tags || ((selection.tags.empty() || std::ranges::any_of(selection.tags, tagged)) &&
                   std::ranges::none_of(selection.skipped_tags, tagged));
}

}  // namespace

Expectation Case::expected_on(const std::string& torch) const {
  const auto found = std::ranges::find_if(
      expect, [&](const Expectation& entry) { return in_range(torch, entry.torch); });
  return found == expect.end() ? Expectation{} : *found;
}

Case read_case(const fs::path& file, const std::string& name) {
  const Yaml root = Yaml::load(file);
  root.check_version(kCaseVersion);
  root.allow_keys({"version", "name", "input", "scenario", "program", "check", "config", "settings",
                   "needs", "link", "tags", "expect"});
  Case out{.file = file,
           .name = root.find("name") ? root.at("name").text() : name,
           .settings = root.find("settings")};
  read_subject(root, out);
  if (const auto tags = root.find("tags")) out.tags = tags->texts();
  if (const auto link = root.find("link")) out.link = link->text();
  if (const auto check = root.find("check")) out.check = check->flag();
  if (const auto config = root.find("config")) {
    const auto beside = file.parent_path() / config->text();
    out.config = is_file(beside) ? beside.string() : config->text();
  }
  if (const auto needs = root.find("needs")) {
    needs->allow_keys({"gpu", "vector_isa", "torch"});
    out.needs_gpu = needs->find("gpu") && needs->at("gpu").flag();
    out.needs_vector_isa = needs->find("vector_isa") && needs->at("vector_isa").flag();
    out.needs_torch = version_range(needs->find("torch"));
  }
  if (const auto expect = root.find("expect")) {
    for (const auto& item : expect->items()) out.expect.push_back(read_expectation(item));
  }
  return out;
}

std::vector<Listed> find_cases(const std::vector<std::string>& roots, const Selection& selection) {
  std::vector<Listed> found;
  std::map<std::string, fs::path> owners;
  std::set<fs::path> seen;
  for (const fs::path root : roots) {
    if (!is_present(root)) throw InputError(root, "no such file or folder");
    for (const auto& file : is_folder(root) ? files_under(root) : std::vector{root}) {
      if ((file != root && !is_case_file(file)) || !seen.insert(fs::weakly_canonical(file)).second)
        continue;
      Listed listed{.file = file, .name = default_name(file, root)};
      std::optional<std::vector<std::string>> tags;
      try {
        const Case read = read_case(file, listed.name);
        listed.name = read.name;
        tags = read.tags;
      } catch (const InputError& fault) {
        listed.error = fault.what();
      }
      if (!owners.try_emplace(listed.name, file).second) {
        listed.error = fmt::format("{}: the name {} is taken by {}", file.string(), listed.name,
                                   owners[listed.name].string());
        listed.name = file;
      }
      if (is_selected(listed.name, tags, selection)) found.push_back(std::move(listed));
    }
  }
  std::ranges::sort(found, {}, &Listed::name);
  return found;
}

}  // namespace fxr
