#include "minifier/source/jobs.hpp"

#include <fstream>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/verdict/classify.hpp"
#include "minifier/source/start.hpp"

namespace fxr {
namespace {

/// The variables that a program sets at its top level and that torch reads as it is imported. A
/// parent has imported it already, so the parent must have them.
Environment set_before_import(const Tree& tree) {
  Environment env;
  for (const Syntax& node : tree.nodes) {
    if (!node.is("Assign") || node.parent->parent != nullptr) continue;
    const Syntax& target = *node.first("targets");
    const Syntax& value = *node.first("value");
    if (target.is("Subscript") && target.first("value")->dotted() == "os.environ" &&
        steers_torch(target.first("slice")->value) && value.is("Constant"))
      env[target.first("slice")->value] = value.value;
  }
  return env;
}

std::vector<std::string> names_of(const Environment& variables) {
  std::vector<std::string> names;
  for (const auto& variable : variables) names.push_back(variable.first);
  return names;
}

/// What a program has written may be large.
void remove_changes(const fs::path& folder) {
  std::error_code ignored;
  for (const auto* name : {"files", "layers"}) fs::remove_all(folder / name, ignored);
}

std::string key_of(const Source& source, const SourceRequest& request) {
  return dump_json(encode(request)) + source.text;
}

}  // namespace

Json ProgramJobs::Finished::found() const {
  const Json json = Json::parse(read_head(folder / "found.json", kMaxTextBytes), nullptr, false);
  return json.is_object() ? json : Json::object();
}

ProgramJobs::ProgramJobs(TreePtr start, const ProgramRun& real, Parser& parser,
                         Installation& installation)
    : is_test(!real.test.empty()),
      installation_(installation),
      parser_(parser),
      confiner_(installation, real.cuda),
      start_(std::move(start)),
      folder_(real.cwd),
      real_run_{real.time.first, real.time.second},
      set_by_program_(set_before_import(*start_)),
      private_(fxr::private_variables(real)),
      unset_(names_of(public_variables(real))),
      fresh_(installation, confiner_, folder_, unset_) {
  // While one parent imports libraries, the plain one builds the probes that both need.
  if (!uses_gpu()) installation.pool().warm(installation.python_worker({}), {"cpu"});
}

TreePtr ProgramJobs::tree_of(const Source& source) try {
  return parser_.parse(source.text);
} catch (const InputError&) {
  return std::make_shared<Tree>();
}

bool ProgramJobs::needs_libraries(const Source& source) {
  return !start_->libraries.empty() && !tree_of(source)->libraries.empty();
}

Job ProgramJobs::job_for(const Source& source, bool whole) {
  const Environment env =
      whole || set_by_program_.empty() ? set_by_program_ : set_before_import(*tree_of(source));
  Job job{.launch = confiner_.parent(env, unset_),
          .warm = uses_gpu() ? std::vector<std::string>{"cuda"}
                             : std::vector<std::string>{"cpu", "torch"},
          .memory = installation_.memory_limit()};
  // A library changes torch as it is imported, so a program without it gets a parent without it.
  if (whole ? !start_->libraries.empty() : needs_libraries(source)) {
    job.launch.env["FXREDUCE_LIBRARIES"] = "1";
    job.warm.insert(job.warm.end(), start_->libraries.begin(), start_->libraries.end());
  }
  return job;
}

void ProgramJobs::expect(const Source& source, bool whole) {
  const Job job = job_for(source, whole);
  installation_.pool().warm(job.launch, job.warm);
}

void ProgramJobs::start_ahead(const Source& source, const SourceRequest& request, double timeout) {
  ahead_.emplace(key_of(source, request), start(source, request, timeout));
}

void ProgramJobs::cancel_ahead() {
  for (const auto& entry : std::exchange(ahead_, {})) cancel(entry.second);
}

Ticket ProgramJobs::start(const Source& source, SourceRequest request, double timeout) {
  if (!ahead_.empty()) {
    if (const auto started = ahead_.extract(key_of(source, request))) return started.mapped();
  }
  const auto folder = installation_.workspace().new_folder("program");
  const auto home = folder / "home";
  make_directory(home);
  request.script = home / "repro.py";
  write_file(request.script, source.text);
  for (const auto& [name, file] : source.files) fs::create_symlink(file, home / name);

  if (!source.runs_to_end) request.stop = stop;
  if (request.backend != SourceRequest::kUncompiled) request.sought = sought;
  request.real_run = real_run_;
  request.env["FXREDUCE_FOLDER"] = folder_;
  if (source.has_variables) request.env.insert(private_.begin(), private_.end());
  Job job = job_for(source, request.whole);
  job.request = encode(request);
  job.timeout = timeout;
  job.folder = folder;
  // Many programs never build a kernel. On few cores, the first job that does builds the header.
  if (!uses_gpu() && request.backend.empty() && installation_.has_spare_cores())
    job.warm.emplace_back("header");
  if (uses_gpu() && !request.on_cpu) {
    const bool streams = request.whole || needs_libraries(source) ||
                         tree_of(source)->mentions({"Stream", "stream", "current_stream",
                                                    "distributed", "parallel", "DataParallel"});
    installation_.place_on_gpu(job, any_gpu_graph(), streams);
  }
  const Ticket ticket = installation_.pool().start(std::move(job));
  using Purpose = SourceRequest::Purpose;
  started_[ticket] = {folder,
                      request.purpose == Purpose::Survey || request.purpose == Purpose::Lift};
  return ticket;
}

std::pair<Ticket, Verdict> ProgramJobs::wait(std::span<const Ticket> tickets) {
  auto [ticket, finished] = finish(tickets);
  return {ticket, std::move(finished.verdict)};
}

std::pair<Ticket, ProgramJobs::Finished> ProgramJobs::finish(std::span<const Ticket> tickets) {
  const auto [ticket, ended] = installation_.pool().wait(tickets);
  const Started started = started_.extract(ticket).mapped();
  Verdict verdict = classify_source(ended);
  if (verdict.answer.is_null()) verdict.answer = Json::object();
  const std::string home = started.folder / "home/";
  verdict.message = replace_all(verdict.message, home, "");
  for (Frame& frame : verdict.frames) frame.file = replace_all(frame.file, home, "");
  remove_changes(started.folder);
  std::error_code ignored;
  if (!started.kept) fs::remove_all(started.folder, ignored);
  return {ticket, {std::move(verdict), ended.answer(), started.folder}};
}

void ProgramJobs::cancel(Ticket ticket) {
  installation_.pool().cancel(ticket);
  // The job may still be starting, so only what can be large goes now.
  remove_changes(started_.extract(ticket).mapped().folder);
}

ProgramJobs::Finished ProgramJobs::run(const Source& source, const SourceRequest& request,
                                       double timeout) {
  const Ticket ticket = start(source, request, timeout);
  return finish({&ticket, 1}).second;
}

std::pair<Verdict, Verdict> ProgramJobs::run_fresh(const Repro& repro, bool with_variables,
                                                   double timeout) {
  return fresh_.run(repro, *tree_of({repro.script}), with_variables ? private_ : Environment{},
                    timeout);
}

Forwarding<Cure> ProgramJobs::probe(Source source, double limit) {
  return {*this,
          [this, source = std::move(source), limit](const Cure& cure, const TrialOptions& options) {
            return start(source, request_with(cure),
                         options.timeout > 0 ? std::min(options.timeout, limit) : limit);
          }};
}

SourceRequest request_with(const Cure& cure) {
  return {.backend = cure.backend == nullptr ? "" : std::string(cure.backend->torch_name),
          .config = cure.config,
          .env = cure.env};
}

Source saved_source(const Repro& repro, Workspace& workspace) {
  const auto folder = workspace.new_folder("repro");
  write_repro(repro, folder);
  Source source{.text = repro.script, .has_variables = true, .runs_to_end = true};
  for (const auto& entry : repro.data)
    source.files[entry.first] = fs::absolute(folder / entry.first);
  for (const auto& entry : repro.texts)
    source.files[entry.first] = fs::absolute(folder / entry.first);
  return source;
}

Repro with_files(std::string script, const Source& source) {
  Repro repro{std::move(script)};
  for (const auto& file : source.files) {
    if (!contains(repro.script, file.first)) continue;
    repro.data[file.first] = [path = file.second](std::ostream& out) {
      out << std::ifstream(path, std::ios::binary).rdbuf();
    };
  }
  return repro;
}

}  // namespace fxr
