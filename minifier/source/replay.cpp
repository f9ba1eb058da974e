#include "minifier/source/replay.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "harness/graph/arg.hpp"
#include "minifier/source/start.hpp"

namespace fxr {
namespace {

/// The statements that load a snapshot's arguments, and the list that passes them.
std::pair<std::string, std::string> arguments_of(const Snapshot& snapshot, const SourceTree& tree,
                                                 const std::string& prefix) {
  std::string loading =
      fmt::format("model, args, kwargs, options = load({}, {})\n",
                  python_string(snapshot.file.native()), python_string(tree.root()));
  std::vector<std::string> passed;
  const auto add = [&](const std::string& value, const std::string& keyword) {
    const auto name = fmt::format("{}{}", prefix, passed.size());
    loading += fmt::format("{} = {}\n", name, value);
    if (keyword.empty() || is_identifier(keyword))
      return passed.push_back(keyword.empty() ? name : keyword + "=" + name);
    passed.push_back(fmt::format("**{{{}: {}}}", python_string(keyword), name));
  };
  for (std::size_t at = 0; at < snapshot.positional; ++at) add(fmt::format("args[{}]", at), "");
  for (const auto& keyword : snapshot.keywords)
    add("kwargs[" + python_string(keyword) + "]", keyword);
  return {loading, join(passed, ", ")};
}

/// These tell the compiler what to do. Any other that steers torch tells of the host's ranks or
/// threads, which the snapshot's own statements set as far as they matter.
bool steers_compiler(const std::string& variable) {
  return std::ranges::any_of(
      std::array{"TORCHINDUCTOR_", "TORCHDYNAMO_", "TORCH_COMPILE", "TRITON_", "ATEN_"},
      [&](const char* start) { return variable.starts_with(start); });
}

}  // namespace

SourceTree::SourceTree(const Snapshots& snapshots, Workspace& workspace) {
  for (const Snapshot& snapshot : snapshots) {
    for (const auto& [path, copy] : snapshot.sources) {
      if (is_file(copy)) saved_[path] = copy;
    }
  }
  const auto is_unchanged = [](const auto& entry) {
    return is_file(entry.first) && read_head(entry.first, kMaxTextBytes) == read_file(entry.second);
  };
  if (!std::ranges::all_of(saved_, is_unchanged)) copy_to(workspace.new_folder("sources"));
}

void SourceTree::copy_to(const fs::path& root) {
  root_ = fs::weakly_canonical(root);
  for (const auto& [path, copy] : saved_) {
    make_directory(here(path).parent_path());
    write_file(here(path), read_file(copy));
  }
}

SourceTree SourceTree::with(const std::map<fs::path, fs::path>& changed,
                            Workspace& workspace) const {
  SourceTree tree = *this;
  for (const auto& [path, copy] : changed) tree.saved_[as_in_host(path)] = copy;
  tree.copy_to(workspace.new_folder("sources"));
  return tree;
}

fs::path SourceTree::here(const fs::path& file) const {
  return saved_.contains(file) ? fs::path(root_ + file.native()) : file;
}

std::string SourceTree::as_in_host(const std::string& text) const {
  return root_.empty() ? text : replace_all(text, root_, "");
}

std::vector<Replay> replays_of(const std::vector<std::string>& ids, bool backward,
                               const Snapshots& all) {
  std::vector<Replay> replays;
  for (const auto& id : ids) {
    const Snapshot* call = find_snapshot(all, id);
    if (call == nullptr || !call->damage.empty()) continue;
    Replay replay{.call = *call, .backward = backward};
    replays.push_back(replay);
    for (const auto& name : call->earlier) {
      const Snapshot* earlier = find_snapshot(all, name);
      if (earlier != nullptr && earlier->damage.empty()) replay.earlier.push_back(*earlier);
    }
    if (!replay.earlier.empty() && call->function == "torch.compile")
      replays.push_back(std::move(replay));
  }
  return replays;
}

std::string opening_of(const Replay& replay) {
  std::string text = "import torch\n";
  // A library is imported once, in the parent of all the runs. One that is missing is a
  // placeholder.
  for (const auto& module : replay.call.imports) {
    if (std::ranges::all_of(split(module, '.'), is_identifier))
      text += fmt::format("if False:\n    import {}\n", module);
  }
  return text + join(replay.call.state, "\n") + "\n";
}

std::string program_of(const Replay& replay, const SourceTree& tree, const std::string& options) {
  std::string text = "from fxreduce_worker.snapshot.loading import load\n" + opening_of(replay);
  std::string calls;
  for (const Snapshot& earlier : replay.earlier) {
    const auto [loading, passed] =
        arguments_of(earlier, tree, fmt::format("call{}_", &earlier - replay.earlier.data()));
    text += loading;
    calls += earlier.grad == replay.call.grad
                 ? fmt::format("compiled({})\n", passed)
                 : fmt::format("with torch.set_grad_enabled({}):\n    compiled({})\n",
                               earlier.grad ? "True" : "False", passed);
  }
  const auto [loading, passed] = arguments_of(replay.call, tree, "x");
  text += loading + (options.empty() ? ""
                                     : "options = {k: v for k, v in (options | " + options +
                                           ").items() if v is not None}\n");
  if (replay.call.function.empty()) return text + "model(" + passed + ")\n";
  if (replay.call.function != "torch.compile")
    return text + "torch.export.export(model, args, kwargs, **options)\n";
  text += fmt::format("compiled = torch.compile(model, **options)\n{}result = compiled({})\n",
                      calls, passed);
  if (!replay.backward) return text;
  return text +
         "results = torch.utils._pytree.tree_leaves(result)\n"
         "sum(y.real.sum() for y in results if getattr(y, 'requires_grad', False)).backward()\n";
}

ProgramRun as_a_run(const std::string& program, const Replay& replay, const ProgramRun& host,
                    const Verdict& verdict, Workspace& workspace) {
  const auto folder = workspace.new_folder("call");
  write_file(folder / "call.py", program);
  ProgramRun run{.verdict = verdict,
                 .argv = {"python", folder / "call.py"},
                 .cwd = is_folder(host.cwd) ? host.cwd : folder,
                 .env = host.env,
                 .cuda = replay.call.cuda};
  const Environment ours = own_environment();
  std::erase_if(run.env, [&](const auto& entry) {
    const bool is_ours = ours.contains(entry.first) && ours.at(entry.first) == entry.second;
    return std::ranges::count(kWorldSizes, entry.first) > 0 ||
           entry.first == "TORCHELASTIC_RUN_ID" ||
           (steers_torch(entry.first) && !steers_compiler(entry.first) && !is_ours);
  });
  return run;
}

}  // namespace fxr
