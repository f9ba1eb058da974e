#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstring>
#include <iostream>

#include "cli/commands/common.hpp"
#include "cli/commands/record.hpp"
#include "cli/completion.hpp"
#include "cli/help.hpp"
#include "cli/hints.hpp"
#include "harness/base/error.hpp"
#include "harness/base/progress.hpp"
#include "harness/base/resources.hpp"
#include "harness/base/text.hpp"
#include "harness/process/confine.hpp"
#include "harness/process/process.hpp"
#include "minifier/symptoms/symptom.hpp"

namespace fxr {
namespace {

class CommandLine {
 public:
  CommandLine() : app_("Reproduces and minifies torch.compile failures.", "fxreduce") {
    app_.set_version_flag("--version", fmt::format("fxreduce {}", version()));
    app_.require_subcommand(1);
    app_.footer(
        "Examples:\n"
        "  fxreduce minify -o out -- python train.py\n"
        "  fxreduce minify fx_graph_runnable.py -o out\n"
        "  fxreduce check -- python app.py\n"
        "  fxreduce suite cases/\n\n"
        "Exit codes: 0 nothing wrong; 1 a failure was found (minify: none was); 2 bad usage or "
        "input;\n"
        "125 this machine cannot run it; 130 interrupted.");

    add_input(*add("run", "Run a graph once, in isolation, and give the verdict", run_command,
                   "fxreduce run out/repro.py\n  git bisect run fxreduce run out/repro.py --python "
                   "./venv/bin/python"))
        ->required();

    auto* minify =
        add("minify", "Reduce a failing graph or program to a small repro", minify_command,
            "fxreduce minify minifier_launcher.py -o out\n  fxreduce minify -o out --accuracy -- "
            "python train.py --epochs 1\n  fxreduce minify --all -o out -- pytest tests/");
    add_input(*minify);
    minify
        ->add_option("-o,--output", arguments_.output,
                     "Folder for repro.py, report.md and case.yaml")
        ->required();
    minify->add_flag("--resume", arguments_.resume, "Go on from the journal in that folder");
    minify->add_option("--test", arguments_.test,
                       "A shell command that exits with 0 while ./repro.py is interesting");
    minify->add_flag("-v,--verbose", arguments_.verbose,
                     "Say why each step is taken, and how it ends");
    std::vector<std::string> names;
    for (const Symptom& symptom : symptoms()) names.emplace_back(symptom.name);
    minify->add_option("--for", arguments_.symptom, "Reduce and patch what makes the program slow")
        ->check(CLI::IsMember(names))
        ->type_name("SYMPTOM");
    minify->add_option("--already-raised", arguments_.already_raised)->group("");
    auto* all = minify
                    ->add_flag("--all", arguments_.all,
                               "Take every failure of a test run or a record, and group them")
                    ->excludes("--test", "--graph", "--for");
    auto* merge = minify->add_option("--merge", arguments_.merged, "Merge these shards' folders");
    for (CLI::Option* option : add_sharding(*minify, merge)) option->needs(all);
    set_usage(*minify, {"-o DIR -- COMMAND...", "-o DIR INPUT", "--all -o DIR -- COMMAND..."});

    auto* capture = add("capture", "Run a program and save its graphs", capture_command,
                        "fxreduce capture -o bundle -- python train.py");
    capture->add_option("-o,--output", arguments_.output, "Folder for the bundle")->required();
    set_usage(*capture, {"-o DIR -- COMMAND..."});
    add_input(*add("show", "Print what is in a graph file; needs no torch", show_command,
                   "fxreduce show model.pt2"))
        ->required();
    auto* check =
        add("check", "Check the CUDA graph invariants of a scenario or a program", check_command,
            "fxreduce check -- python app.py\n  fxreduce check scenario.yaml --runtime trees");
    check->add_option("SCENARIO", arguments_.input, "A YAML file of graphs and steps");
    check->add_option("-o,--output", arguments_.output,
                      "Folder for report.md, and for a program's first finding as scenario.yaml");
    check->add_flag("--attach", arguments_.attach)->group("");
    set_usage(*check, {"-- COMMAND...", "SCENARIO"});

    add_suite();
    add_bisect();
    add("doctor", "Check Python, torch, the compiler and the GPU", doctor_command,
        "fxreduce doctor --python ~/venv/bin/python");
    app_.add_subcommand("completion", "Print a script that completes fxreduce's commands and flags")
        ->footer(
            "Examples:\n  source <(fxreduce completion bash)\n  fxreduce completion fish | source")
        ->add_option("SHELL", shell_)
        ->check(CLI::IsMember({"bash", "zsh", "fish"}))
        ->required();
  }

  int run(std::vector<std::string> words) {
    const auto dashes = std::ranges::find(words, "--");
    if (dashes != words.end()) arguments_.program.assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
    arguments_.json = std::ranges::count(words, "--json") > 0;
    try {
      app_.parse(std::vector(words.rbegin(), words.rend()));
      if (!shell_.empty()) {
        std::cout << completion_script(app_, shell_);
        return kDone;
      }
      return commands_.at(app_.get_subcommands().at(0))(arguments_);
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      const auto hint = hint_for(app_, words);
      return fail(kBadInput,
                  fmt::format("{}; see --help{}{}", error.what(), hint.empty() ? "" : "\n", hint));
    } catch (const Error& error) {
      return fail(error.code, error.what());
    } catch (const std::exception& error) {
      return fail(kUnavailable, fmt::format("unexpected error: {}", error.what()));
    }
  }

 private:
  using Command = int (*)(const Arguments&);

  [[nodiscard]] int fail(ExitCode code, const std::string& message) const {
    say(code == kInterrupted ? message : "error: " + message);
    if (arguments_.json) print_result(arguments_, {{"error", message}, {"exit_code", code}}, "");
    return code;
  }

  CLI::App* add(const std::string& name, const std::string& summary, Command run,
                const std::string& examples) {
    CLI::App* command = app_.add_subcommand(name, summary);
    commands_[command] = run;
    command->footer("Examples:\n  " + examples);
    command->add_flag("--json")->description("Print one JSON object");
    command->add_option("--config", arguments_.flags.config, "A YAML file of settings");
    command
        ->add_option("--level", arguments_.flags.level,
                     "A repro level: 1 to 4, or auto (the default)")
        ->group(group_of("after", *command));
    for (const auto& option : options()) add_setting(*command, option);
    add_switch(*command, "--no-accuracy", "accuracy", "off", "Do not compare results");
    add_switch(*command, "--strict-accuracy", "accuracy", "strict",
               "Also require equal integers where rounding decides them");
    add_switch(*command, "--no-guard-memory", "guard_memory", "off", "Never try guard pages");
    add_switch(*command, "--no-sandbox", "sandbox", "off",
               "Run changed copies of the program unconfined, at the risk of your files");
    const auto set = [this](const std::vector<std::string>& pairs) {
      for (const auto& pair : pairs)
        arguments_.flags.values.emplace_back(
            pair.substr(0, pair.find('=')),
            pair.substr(std::min(pair.find('='), pair.size() - 1) + 1));
    };
    command
        ->add_option_function<std::vector<std::string>>("--set", set,
                                                        "Any setting, by its key in a config file")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false)
        ->group("Settings");
    return command;
  }

  void add_suite() {
    SuiteArguments& given = arguments_.suite;
    auto* suite =
        add("suite", "Run cases and compare each with what is expected", suite_command,
            "fxreduce suite cases/ --python old/bin/python --python new/bin/python -o tonight\n"
            "  fxreduce suite cases/ -o tonight --baseline last-night/results.json --minify\n"
            "  fxreduce suite cases/ -o tonight --slurm --shards 8 --partition gpu --gpus 1\n"
            "  fxreduce suite --merge shard-1 shard-2 shard-3 -o tonight");
    suite
        ->add_option("PATH", given.paths,
                     "Case files or folders of them; with --merge, the shards' folders")
        ->required();
    suite->add_option("-o,--output", arguments_.output,
                      "Folder for results.json, junit.xml, summary.md and index.html");
    add_repeated(*suite, "-k,--filter", given.names,
                 "Run cases whose name holds this text or matches this glob");
    add_repeated(*suite, "--tag", given.tags, "Run cases with this tag");
    add_repeated(*suite, "--skip-tag", given.skipped_tags, "Leave out cases with this tag");
    add_repeated(*suite, "--require", given.required,
                 "Fail the cases that would be skipped for lack of this")
        ->check(CLI::IsMember({"gpu", "vector-isa", "all"}));
    suite->add_option("--baseline", given.baseline,
                      "An earlier results.json, to show what is new, fixed or changed");
    suite->add_flag("--update", given.update, "Rewrite expectations to match this run");
    suite->add_flag("--minify", given.minify, "Reduce new failures, within --budget");
    suite->add_flag("--resume", arguments_.resume,
                    "Keep the results already in the folder, and run the rest");
    add_sharding(*suite, suite->add_flag("--merge", given.merge, "Merge the results of shards"));
  }

  /// Returns the flags that choose a way to split the work.
  std::vector<CLI::Option*> add_sharding(CLI::App& command, CLI::Option* merge) {
    ShardArguments& given = arguments_.shards;
    auto* shard = command.add_option("--shard", given.shard, "Run only shard K/N")->excludes(merge);
    auto* slurm = command
                      .add_flag("--slurm", given.slurm,
                                "Run the shards as a Slurm job array, wait, and merge")
                      ->excludes(shard, merge);
    command.add_option("--shards", given.shards, "How many shards (default: 4)")
        ->check(CLI::Range(1, 10000))
        ->needs(slurm);
    for (const std::string flag : {"--partition", "--gpus", "--gres"}) {
      const auto pass_on = [&given, flag](const std::string& value) {
        given.sbatch_options.push_back(flag + "=" + value);
      };
      command.add_option_function<std::string>(flag, pass_on, "Passed on to sbatch")->needs(slurm);
    }
    const auto pass_all = [&given](const std::vector<std::string>& values) {
      given.sbatch_options.insert(given.sbatch_options.end(), values.begin(), values.end());
    };
    command
        .add_option_function<std::vector<std::string>>(
            "--sbatch", pass_all, "Any other option for sbatch, as in --sbatch=--time=60")
        ->allow_extra_args(false)
        ->needs(slurm);
    return {shard, merge, slurm};
  }

  void add_bisect() {
    BisectOptions& given = arguments_.bisect;
    auto* bisect =
        add("bisect", "Find the torch release that broke or fixed a repro", bisect_command,
            "fxreduce bisect out --install --oldest 2.8\n"
            "  fxreduce bisect --python old/bin/python --python new/bin/python -- python repro.py");
    add_input(*bisect)->description("A graph file, a case file, or an output folder of minify");
    set_usage(*bisect, {"INPUT", "-- python SCRIPT..."});
    auto* install = bisect->add_flag("--install", given.install,
                                     "Download releases of torch into fxreduce's cache");
    bisect->add_option("--oldest", given.oldest, "Install no version before this")->needs(install);
    bisect->add_option("--newest", given.newest, "Install no version after this")->needs(install);
    bisect->add_flag("--pre", given.prereleases, "Also install nightlies and release candidates")
        ->needs(install);
    bisect->add_option("--installer", given.installer, "What installs them (default: auto)")
        ->check(CLI::IsMember({"auto", "pip", "uv"}))
        ->needs(install);
  }

  /// Help leaves out a flag that is in no group.
  static std::string group_of(const std::string& key, const CLI::App& command) {
    return has_effect(key, command.get_name()) ? "Settings" : "";
  }

  static CLI::Option* add_repeated(CLI::App& command, const std::string& flag,
                                   std::vector<std::string>& values, const std::string& help) {
    return command.add_option(flag, values, help + "; may be repeated")->allow_extra_args(false);
  }

  void add_switch(CLI::App& command, const std::string& flag, const std::string& key,
                  const std::string& value, const std::string& help) {
    command
        .add_flag_callback(
            flag, [this, key, value] { arguments_.flags.values.emplace_back(key, value); }, help)
        ->group(group_of(key, command));
  }

  void add_setting(CLI::App& command, const Option& option) {
    if (option.value.empty())
      return add_switch(command, option.flag(), option.key, "true", option.help);
    const auto note = [this, key = option.key](const std::vector<std::string>& values) {
      for (const auto& value : values) arguments_.flags.values.emplace_back(key, value);
    };
    command
        .add_option_function<std::vector<std::string>>(
            (option.key == "jobs" ? "-j," : "") + option.flag(), note, option.help)
        ->type_name(option.value)
        ->allow_extra_args(false)
        ->expected(1)
        ->take_all()
        ->group(group_of(option.key, command));
  }

  CLI::Option* add_input(CLI::App& command) {
    command
        .add_option("--graph", arguments_.graph, "Which graph of a log, folder or bundle, from 1")
        ->check(CLI::PositiveNumber);
    return command.add_option(
        "INPUT", arguments_.input,
        "A script, .pt2, trace log, debug folder or bundle; - for standard input");
  }

  CLI::App app_;
  Arguments arguments_;
  std::string shell_;
  std::map<const CLI::App*, Command> commands_;
};

}  // namespace
}  // namespace fxr

int main(int argc, char** argv) try {
  if (argc > 2 && argv[1] == std::string_view(fxr::kConfineFlag))
    fxr::confine_and_run({argv + 2, argv + argc});
  if (argc > 2 && argv[1] == std::string_view(fxr::kCoverFlag)) {
    fxr::cover_for_parent({argv + 2, argv + argc});
    return fxr::kDone;
  }
  // The Python package uses some of the worker's code in its own process.
  if (argc == 2 && argv[1] == std::string_view("--workers")) {
    std::cout << (fxr::unpacked_workers() / "python").native();
    return fxr::kDone;
  }
  if (argc == 3 && argv[1] == std::string_view("--record")) return fxr::start_recording(argv[2]);
  // Only the user's program records, and fxreduce watches that itself.
  unsetenv("FXREDUCE_RECORD");
  // A limit on file sizes should fail a write, like a full disk, and not kill the process.
  std::signal(SIGXFSZ, SIG_IGN);
  const int code = fxr::CommandLine().run({argv + 1, argv + argc});
  if (std::cout.flush()) return code;
  fxr::say(fmt::format("error: standard output cannot be written: {}", std::strerror(errno)));
  return fxr::kUnavailable;
} catch (const std::exception& error) {
  std::cerr << "fxreduce: error: " << error.what() << '\n';
  return fxr::kUnavailable;
}
