#include "minifier/source/start.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/graph/allow.hpp"
#include "harness/trial/watching.hpp"

namespace fxr {
namespace {

void run_as_module(const std::string& module, Invocation& invocation) {
  const auto path = fs::path(invocation.roots[0]) / replace_all(module, ".", "/");
  if (is_file(path / "__main__.py")) {
    invocation.file = path / "__main__.py";
    invocation.package = module;
  } else if (is_file(path.string() + ".py")) {
    invocation.file = path.string() + ".py";
    invocation.package = module.substr(0, contains(module, ".") ? module.rfind('.') : 0);
  } else {
    invocation.code =
        fmt::format("import runpy\nrunpy.run_module({}, run_name='__main__', alter_sys=True)\n",
                    python_string(module));
  }
}

bool is_of_no_concern(const std::string& name) {
  return Confiner::sets(name) || one_of(name, {"PYTHONPATH", "TORCH_LOGS_OUT", "TORCH_TRACE"});
}

bool is_public(const std::string& name, const std::string& value) {
  constexpr std::size_t kLongestSetting = 32;
  return env_permission(name, value) == Permission::Allowed ||
         (environment(name) != value && steers_torch(name) && value.size() <= kLongestSetting &&
          !contains(value, "/"));
}

/// The folders that a launcher has put on PYTHONPATH.
std::vector<std::string> added_paths(const ProgramRun& end) {
  std::vector<std::string> added;
  if (!end.env.contains("PYTHONPATH")) return added;
  const auto inherited = watching({}).at("PYTHONPATH");
  for (const auto path : split(end.env.at("PYTHONPATH"), ':')) {
    // A relative one means another folder to a parent that starts elsewhere.
    if (!path.empty() &&
        (!path.starts_with('/') || std::ranges::count(split(inherited, ':'), path) == 0))
      added.push_back(fs::weakly_canonical(end.cwd / path));
  }
  return added;
}

}  // namespace

void require_rerun(const ProgramRun& end) {
  if (!end.test.empty() && end.argv.empty()) throw Unavailable("the test could not be saved");
  if (!end.test.empty()) return;
  const HostProcess* process = end.find_process(end.process);
  const auto says_several = [&](const char* name) {
    return end.env.contains(name) && end.env.at(name) != "1";
  };
  // The tasks of a Slurm step need not know of each other.
  if (std::ranges::any_of(kWorldSizes, says_several) ||
      (process != nullptr && process->ranks > 1 &&
       (end.launched || says_several("SLURM_STEP_NUM_TASKS"))))
    throw Unavailable("it is one rank of several, which cannot run alone");
  if (end.env.contains("TORCHELASTIC_RUN_ID"))
    throw Unavailable("it needs its launcher, which a confined run cannot reach");
  if (end.is_record && (process == nullptr || !process->has_ended))
    throw Unavailable("it may still be running");
  if (const auto file = invocation_of(end).file;
      !is_folder(end.cwd) || (!file.empty() && !is_present(file)))
    throw Unavailable("its files are not on this machine");
}

Invocation invocation_of(const ProgramRun& end) {
  const auto& words = end.argv;
  std::size_t at = 1;
  const auto starts_program = [](const std::string& word) {
    return !word.starts_with('-') || word == "-" || word.starts_with("-m") ||
           word.starts_with("-c") ||
           (!word.starts_with("--") && word.size() == 3 && contains("mc", word.substr(2)) &&
            !contains("WX", word.substr(1, 1)));
  };
  while (at < words.size() && !starts_program(words[at]))
    at += one_of(words[at], {"-W", "-X"}) ? 2 : 1;
  if (at >= words.size() || words[at] == "-")
    throw Unavailable("it was not started as a Python script or module");
  Invocation invocation{.roots = {end.cwd}};
  const auto& word = words[at++];
  std::string named = word;
  if (word.starts_with('-')) {
    const auto letter = word.find_first_of("mc");
    named = letter + 1 < word.size() ? word.substr(letter + 1) : words.at(at++);
    if (word[letter] == 'm') run_as_module(named, invocation);
    if (word[letter] == 'c') invocation.code = std::exchange(named, "-c");
  } else {
    invocation.file = fs::weakly_canonical(end.cwd / word);
    if (is_folder(invocation.file)) invocation.file /= "__main__.py";
    invocation.roots[0] = invocation.file.parent_path();
  }
  std::ranges::copy(added_paths(end), std::back_inserter(invocation.roots));
  invocation.argv = {named};
  invocation.argv.insert(invocation.argv.end(), words.begin() + static_cast<std::ptrdiff_t>(at),
                         words.end());
  return invocation;
}

bool steers_torch(std::string_view variable) {
  return std::ranges::any_of(
             std::array{"TORCH", "PYTORCH_", "ATEN_", "OMP_", "MKL_", "CUDA_", "TRITON_"},
             [&](const char* start) { return variable.starts_with(start); }) &&
         !variable.ends_with("_DIR");
}

Environment public_variables(const ProgramRun& end) {
  Environment variables = end.env;
  std::erase_if(variables, [](const auto& entry) {
    return is_of_no_concern(entry.first) || !is_public(entry.first, entry.second);
  });
  return variables;
}

Environment private_variables(const ProgramRun& end) {
  Environment variables = launchers_variables(end);
  std::erase_if(variables, [](const auto& entry) {
    return is_of_no_concern(entry.first) || is_public(entry.first, entry.second);
  });
  return variables;
}

std::string setting_up(const Invocation& invocation, const ProgramRun& end) {
  std::string out;
  out += "import os\nimport sys\n";
  for (const auto& [name, value] : public_variables(end))
    out += fmt::format("os.environ[{}] = {}\n", python_string(name), python_string(value));
  out += fmt::format("os.chdir({})\n", python_string(end.cwd.native()));
  for (auto root = invocation.roots.rbegin(); root != invocation.roots.rend(); ++root)
    out += fmt::format("sys.path.insert(0, {})\n", python_string(*root));
  if (invocation.argv.size() > 1) {
    Arg words = Arg::of(Arg::Kind::List, {});
    for (const auto& word : invocation.argv) words.items.push_back(Arg::string(word));
    out += "sys.argv = " + to_python(words) + "\n";
  }
  if (!invocation.package.empty())
    out += "__package__ = " + python_string(invocation.package) + "\n";
  return out;
}

std::string running_text(const Invocation& invocation, const ProgramRun& end) {
  const auto start = setting_up(invocation, end);
  if (invocation.file.empty()) return start + "exec(" + python_string(invocation.code) + ")\n";
  return fmt::format(
      "{}__file__ = sys.argv[0] = {}\nexec(compile(open(__file__, 'rb').read(), __file__, "
      "'exec'))\n",
      start, python_string(invocation.file.native()));
}

std::string starting_text(const Invocation& invocation, const ProgramRun& end, Parser& parser) {
  const TreePtr own =
      invocation.file.empty() ? parser.parse(invocation.code) : parser.read(invocation.file);
  std::string first;
  std::string rest;
  for (const auto line : lines(own->text))
    (line.starts_with("from __future__ ") ? first : rest).append(line).push_back('\n');
  first += setting_up(invocation, end);
  if (own->mentions({"__file__"}))
    first += "__file__ = " + python_string(invocation.file.native()) + "\n";
  return parser.parse(first + rest)->text;
}

}  // namespace fxr
