#include "harness/case/write.hpp"

#include <fmt/format.h>

#include "harness/base/decode.hpp"
#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/case/versions.hpp"

namespace fxr {
namespace {

std::string expectation_lines(const Expectation& entry, const std::string& indent) {
  std::vector<std::string> fields;
  if (!entry.torch.empty()) fields.push_back("torch: " + yaml_string(entry.torch));
  fields.push_back("outcome: " + entry.outcome);
  std::vector<std::string> quoted;
  for (const auto& signature : entry.signatures) quoted.push_back(yaml_string(signature));
  if (!quoted.empty())
    fields.push_back("signature: " +
                     (quoted.size() == 1 ? quoted[0] : "[" + join(quoted, ", ") + "]"));
  return indent + "- " + join(fields, "\n  " + indent) + "\n";
}

/// The comment on a line of YAML, as a line of its own.
std::string comment_of(std::string_view line, const std::string& indent) {
  char quote = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const bool starts_token = i == 0 || contains(" [{,", line.substr(i - 1, 1));
    if (quote == '"' && line[i] == '\\') {
      ++i;
    } else if (quote != 0) {
      quote = line[i] == quote ? '\0' : quote;
    } else if (starts_token && line[i] == '#') {
      return indent + std::string(line.substr(i)) + "\n";
    } else if (starts_token && (line[i] == '"' || line[i] == '\'')) {
      quote = line[i];
    }
  }
  return "";
}

/// `all[start]` is the `expect:` line, and `end` is the line after its block.
std::string rewritten_block(const std::vector<std::string_view>& all, std::size_t start,
                            std::size_t end, const Case& old, const Expectation& fresh) {
  const auto first = old.expect.empty() ? "" : all[old.expect[0].line - 1];
  const bool is_list = trim(first).starts_with("- ");
  const std::string indent = is_list ? std::string(first.substr(0, first.find('-'))) : "  ";
  std::string out =
      (is_list ? std::string(all[start]) : "expect:") + "\n" + expectation_lines(fresh, indent);
  // An entry that is replaced, or written in another style, leaves only its comments behind.
  bool keeping = is_list;
  for (std::size_t i = is_list ? start + 1 : start; i < end; ++i) {
    const auto entry = std::ranges::find(old.expect, i + 1, &Expectation::line);
    if (is_list && entry != old.expect.end()) keeping = entry->torch != fresh.torch;
    out += keeping ? std::string(all[i]) + "\n" : comment_of(all[i], indent);
  }
  for (const auto& entry : old.expect) {
    if (!is_list && entry.torch != fresh.torch) out += expectation_lines(entry, indent);
  }
  return out;
}

}  // namespace

std::string case_text(const NewCase& fresh) {
  const auto* key = fresh.kind == Case::Kind::Graph
                        ? "input"
                        : (fresh.kind == Case::Kind::Scenario ? "scenario" : "program");
  auto out = fmt::format("version: {}\n{}: {}\n", kCaseVersion, key, fresh.file);
  if (!fresh.settings.empty()) out += "settings:\n";
  for (const auto& [name, value] : fresh.settings) out += fmt::format("  {}: {}\n", name, value);
  if (fresh.needs_gpu || fresh.needs_vector_isa)
    out += fmt::format("needs:\n  {}: true\n", fresh.needs_gpu ? "gpu" : "vector_isa");
  return out + "expect:\n" + expectation_lines(fresh.expect, "  ");
}

void update_case(const fs::path& file, const std::string& torch, const std::string& outcome,
                 const std::string& signature) {
  const Case old = read_case(file, "");
  const Expectation fresh{
      .torch = torch.empty() ? "" : "==" + release_of(torch),
      .outcome = outcome,
      .signatures = outcome == "pass" ? std::vector<std::string>{} : std::vector{signature}};
  const auto bytes = read_file(file);
  const auto text = decode_text(bytes, file);
  const auto all = lines(text);
  const std::size_t start =
      std::ranges::find_if(all, [](std::string_view line) { return line.starts_with("expect:"); }) -
      all.begin();
  std::size_t end = std::min(start + 1, all.size());
  while (end < all.size() && (all[end].empty() || contains(" -#]}", all[end].substr(0, 1)))) ++end;

  std::string out;
  for (std::size_t i = 0; i < start; ++i) out.append(all[i]).push_back('\n');
  if (start == all.size() &&
      (!old.expect.empty() || Yaml::load(file).node().Style() == YAML::EmitterStyle::Flow)) {
    throw InputError(file, "cannot be updated: its expect key must start a line");
  }
  out += rewritten_block(all, start, end, old, fresh);
  for (std::size_t i = end; i < all.size(); ++i) out.append(all[i]).push_back('\n');
  // Nothing is written unless it can be read back.
  if (!Yaml::parse(out, file).at("expect").is_list()) throw InputError(file, "cannot be updated");
  rewrite_file(file, contains(bytes, "\r\n") ? replace_all(out, "\n", "\r\n") : out);
}

}  // namespace fxr
