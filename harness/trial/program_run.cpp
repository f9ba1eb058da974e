#include "harness/trial/program_run.hpp"

#include <fmt/format.h>

#include <csignal>

#include "harness/base/text.hpp"
#include "harness/trial/watching.hpp"
#include "harness/verdict/classify.hpp"

namespace fxr {
namespace {

/// One interpreter of the program.
struct Interpreter {
  Json facts;
  std::optional<FinishedJob> failure{};
  fs::file_time_type failed_at{};
};

int signal_in(std::string_view log) {
  const std::map<std::string_view, int> names{{"Segmentation fault", SIGSEGV},
                                              {"Floating", SIGFPE},
                                              {"Aborted", SIGABRT},
                                              {"Bus error", SIGBUS},
                                              {"Illegal instruction", SIGILL}};
  const auto found = std::ranges::find_if(
      names, [&](const auto& entry) { return contains(first_line(log), entry.first); });
  return found == names.end() ? 0 : found->second;
}

bool is_sound(const Json& facts) {
  const auto is_text = [](const Json& part) { return part.is_string(); };
  const auto holds_text = [&](const char* key) {
    return facts.contains(key) && std::ranges::all_of(facts.at(key), is_text);
  };
  return facts.is_object() && holds_text("argv") && facts.at("argv").is_array() &&
         holds_text("env") && facts.at("env").is_object() && holds_text("cwd");
}

/// In the order that they started.
std::vector<Interpreter> read_interpreters(const fs::path& folder) {
  constexpr std::size_t kStackBytes = 32768;
  std::vector<Interpreter> all;
  for (auto path : files_under(folder)) {
    if (path.extension() != ".process") continue;
    Interpreter one{Json::parse(read_file(path), nullptr, false)};
    if (!is_sound(one.facts)) continue;
    const auto stack = read_head(path.replace_extension(".crash"), kStackBytes);
    if (const int signal = signal_in(stack); signal != 0) {
      one.failure = {.exit = {.signal = signal}, .log = stack};
    } else if (auto result = read_job_result(path.replace_extension(".json"))) {
      one.failure = {.exit = {.code = 1}, .result = std::move(result)};
    }
    if (one.failure) one.failed_at = fs::last_write_time(path);
    all.push_back(std::move(one));
  }
  return all;
}

/// A launcher fails because a process that it started has.
bool only_passes_on(const Interpreter& one) {
  const auto& result = one.failure.value().result;
  return result && hides_its_cause({.exception = result->exception.value_or("")});
}

const Interpreter* at_fault(const std::vector<Interpreter>& all) {
  const Interpreter* last = nullptr;
  for (const auto& one : all) {
    if (one.failure && (last == nullptr || one.failed_at > last->failed_at)) last = &one;
  }
  if (last == nullptr || !only_passes_on(*last)) return last;
  // The first rank to fail takes the others with it.
  const Interpreter* first = last;
  for (const auto* one = last + 1; one != all.data() + all.size(); ++one) {
    if (one->failure && one->failed_at < first->failed_at) first = one;
  }
  return first;
}

HostProcess as_process(const Interpreter& one) {
  HostProcess process{one.facts.at("name"), one.facts.value("rank", ""),
                      one.facts.value("ranks", 1U), one.facts.contains("ended") || one.failure};
  if (one.failure && one.failure->exit.signal != 0) process.crash = classify_source(*one.failure);
  return process;
}

}  // namespace

const HostProcess* ProgramRun::find_process(const std::string& name) const {
  const auto found = std::ranges::find(processes, name, &HostProcess::name);
  return found == processes.end() ? nullptr : &*found;
}

ProgramRun read_program_run(const fs::path& folder, FinishedJob whole, pid_t started) {
  const auto all = read_interpreters(folder);
  const auto compiling = std::ranges::find_if(
      all, [](const Interpreter& one) { return one.facts.value("compiled", false); });
  const Interpreter* guilty = whole.exit.ok() || whole.timed_out ? nullptr : at_fault(all);
  const bool killed_otherwise =
      guilty != nullptr && whole.exit.signal != 0 && guilty->failure->exit.signal == 0;
  if (guilty != nullptr && !killed_otherwise) {
    if (whole.exit.signal == 0) whole.exit = guilty->failure->exit;
    whole.result = guilty->failure->result;
    whole.log += guilty->failure->log;
  } else if (!all.empty()) {
    guilty = compiling == all.end() ? all.data() : &*compiling;
  }
  ProgramRun end{.verdict = classify_source(std::move(whole)), .launched = true, .compiled = false};
  if (guilty == nullptr) return end;
  for (const Interpreter& one : all) {
    if (one.facts.contains("name")) end.processes.push_back(as_process(one));
  }
  end.process = guilty->facts.value("name", "");
  const bool is_launcher = end.process.empty() && compiling != all.end();
  end.python = (is_launcher ? *compiling : *guilty).facts.value("python", "");
  end.launched = started != 0 && guilty->facts.value("pid", started) != started;
  end.argv = guilty->facts.value("argv", end.argv);
  end.cwd = guilty->facts.value("cwd", "");
  end.env = guilty->facts.value("env", end.env);
  end.compiled = compiling != all.end() || guilty->facts.value("compiled", true);
  end.cuda = guilty->facts.value("cuda", true);
  return end;
}

std::string why_unseen(const ProgramRun& end) {
  // An exception shows that the Python which failed was one that is followed.
  if (end.compiled || !end.launched || !end.verdict.frames.empty()) return "";
  return "fxreduce follows a program through PYTHONPATH. A launcher that sets that variable must "
         "keep its value, as in PYTHONPATH=src:$PYTHONPATH, and Python must be 3.10 or later and "
         "not be given -I, -E or -S.";
}

Json encode(const ProgramRun& end) {
  Json processes = Json::array();
  for (const auto& [name, rank, ranks, has_ended, crash] : end.processes)
    processes.push_back({{"name", name},
                         {"rank", rank},
                         {"ranks", ranks},
                         {"crash", crash ? stored_form(*crash) : Json()}});
  return {{"verdict", stored_form(end.verdict)},
          {"argv", end.argv},
          {"cwd", end.cwd},
          {"compiled", end.compiled},
          {"cuda", end.cuda},
          {"interrupted", end.interrupted},
          {"time", end.time},
          {"process", end.process},
          {"python", end.python},
          {"processes", processes}};
}

std::optional<ProgramRun> decode_program_run(const Json& json) try {
  std::vector<HostProcess> processes;
  for (const Json& one : json.at("processes")) {
    processes.push_back({one.at("name"), one.at("rank"), one.at("ranks"), true});
    if (!one.at("crash").is_null()) processes.back().crash = decode_verdict(one.at("crash"));
  }
  return ProgramRun{.verdict = decode_verdict(json.at("verdict")),
                    .argv = json.at("argv"),
                    .cwd = json.at("cwd").get<std::string>(),
                    .compiled = json.at("compiled"),
                    .cuda = json.at("cuda"),
                    .interrupted = json.at("interrupted"),
                    .time = json.at("time"),
                    .process = json.at("process"),
                    .python = json.at("python").get<std::string>(),
                    .processes = std::move(processes)};
} catch (const std::exception&) {
  return std::nullopt;
}

Environment launchers_variables(const ProgramRun& end) {
  Environment ours = watching({});
  ours.merge(own_environment());
  Environment theirs = end.env;
  std::erase_if(theirs, [&](const auto& entry) {
    return entry.first.starts_with("FXREDUCE_") ||
           one_of(entry.first, {"PWD", "OLDPWD", "SHLVL", "_", "LC_CTYPE"}) ||
           (ours.contains(entry.first) && ours.at(entry.first) == entry.second);
  });
  return theirs;
}

std::string users_line(const Verdict& verdict) {
  const Frame* frame = users_frame(verdict.frames);
  if (frame == nullptr) return "";
  return fmt::format("{}:{}{}{}", frame->file, frame->line, frame->code.empty() ? "" : ": ",
                     frame->code);
}

}  // namespace fxr
