#include "cli/workflows/bisect/installer.hpp"

#include <fmt/format.h>

#include "cli/workflows/bisect/order.hpp"
#include "cli/workflows/bisect/tool.hpp"
#include "harness/base/error.hpp"
#include "harness/base/text.hpp"

namespace fxr {
namespace {

/// The rest of the first line that starts with `label`.
std::string text_after(std::string_view text, std::string_view label) {
  for (const auto line : lines(text)) {
    if (line.starts_with(label)) return std::string(trim(line.substr(label.size())));
  }
  return "";
}

}  // namespace

Installer::Installer(const std::string& tool, PythonFacts base, Workspace& workspace)
    : base_(std::move(base)), workspace_(workspace) {
  const bool has_uv = !find_program("uv").empty();
  uv_ = tool == "uv" || (tool == "auto" && has_uv && (base_.made_by_uv || !base_.has_pip));
  if (uv_ && !has_uv) throw Unavailable("--installer uv: there is no uv on the PATH");
  if (!uv_ && !base_.has_pip)
    throw Unavailable(fmt::format("--install needs pip in {}, or uv on the PATH", base_.python));
}

std::vector<std::string> Installer::command(const std::vector<std::string>& words,
                                            bool prereleases) const {
  auto all = uv_ ? std::vector<std::string>{"uv", "pip"}
                 : std::vector<std::string>{base_.python, "-m", "pip"};
  all.insert(all.end(), words.begin(), words.end());
  all.emplace_back("--only-binary=:all:");
  if (uv_) all.push_back("--python=" + base_.python);
  if (prereleases) all.emplace_back(uv_ ? "--prerelease=allow" : "--pre");
  return all;
}

std::vector<std::string> Installer::listed_by_pip(bool prereleases) {
  const auto ran =
      run_tool({.command = command({"index", "versions", "torch"}, prereleases)}, workspace_);
  const auto list = text_after(ran.out, "Available versions:");
  if (list.empty()) throw Unavailable("pip cannot list the releases of torch:\n" + ran.complaint());
  std::vector<std::string> versions;
  for (const auto word : split(list, ',')) versions.emplace_back(trim(word));
  return versions;
}

/// uv has no command that lists versions, so it is asked for the newest, then for the one before.
std::vector<std::string> Installer::listed_by_uv(const std::string& oldest, bool prereleases) {
  std::vector<std::string> versions;
  for (std::string bound;;) {
    const auto ran =
        run_tool({.command = command({"compile", "-", "--no-deps", "--color=never"}, prereleases)},
                 workspace_, fmt::format("torch>={}{}\n", without_build(oldest), bound));
    if (!versions.empty() && contains(ran.err, "No solution found")) return versions;
    const auto version = text_after(ran.out, "torch==");
    if (!is_version(version) || std::ranges::count(versions, version) > 0)
      throw Unavailable("uv cannot list the releases of torch:\n" + ran.complaint());
    versions.push_back(version);
    bound = fmt::format(",<={0},!={0}", without_build(version));
  }
}

std::vector<std::string> Installer::releases(const std::string& oldest, bool prereleases) {
  std::vector<std::string> kept;
  for (auto& version : uv_ ? listed_by_uv(oldest, prereleases) : listed_by_pip(prereleases)) {
    if (is_version(version) && std::is_gteq(compare_versions(version, oldest)) &&
        (prereleases || !is_prerelease(version)) &&
        (kept.empty() || std::is_neq(compare_versions(version, kept.back()))))
      kept.push_back(std::move(version));
  }
  return kept;
}

void Installer::install(const std::string& version, const fs::path& target,
                        const fs::path& scratch) {
  std::vector<std::string> words{"install", "torch==" + version, "--target=" + target.string()};
  if (!uv_) words.insert(words.end(), {"--no-user", "--no-compile", "--no-input"});
  // The wheels are too large for a temporary folder that is held in memory.
  const auto ran = run_tool({.command = command(words, is_prerelease(version)),
                             .env = {{"TMPDIR", scratch}, {"PIP_REQUIRE_VIRTUALENV", "0"}}},
                            workspace_);
  if (!ran.exit.ok() || !is_file(target / "torch/version.py"))
    throw Unavailable(fmt::format("{} could not install torch {}, and none of it was kept:\n{}",
                                  name(), version, ran.complaint()));
}

}  // namespace fxr
