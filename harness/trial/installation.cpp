#include "harness/trial/installation.hpp"

#include <fmt/format.h>

#include <fstream>

#include "harness/base/error.hpp"
#include "harness/base/resources.hpp"
#include "harness/base/text.hpp"
#include "harness/formats/runnable_json.hpp"
#include "harness/graph/allow.hpp"
#include "harness/graph/unsupported.hpp"
#include "harness/process/limits.hpp"
#include "harness/trial/request.hpp"
#include "harness/verdict/classify.hpp"
#include "harness/verdict/signature.hpp"

namespace fxr {
namespace {

/// Tickets of trials that never start are counted from here, clear of the pool's.
constexpr Ticket kFirstRefusal = Ticket{1} << 62U;
constexpr double kBuildSeconds = 900;
constexpr double kCudaContextBytes = 1e9;
constexpr double kAssumedGpuBytes = 8e9;
constexpr double kLargeTrialBytes = 6e9;

/// What a graph needs that only the user can give, or "".
std::string missing_part(const Graph& graph, const Runnable& runnable) {
  std::string missing;
  const auto check_op = [&](const std::string& target) {
    if (is_custom_op(target) && runnable.context.imports.empty()) {
      missing =
          fmt::format("{} is a custom op; pass --import with the module that defines it", target);
    }
    if (contains(target, "triton_kernel_wrapper") && runnable.context.kernels.empty()) {
      missing =
          "the graph calls a Triton kernel, which is code; pass --allow-code if you trust the file "
          "(dumps of older torch do not hold their kernels)";
    }
  };
  for (const auto& node : graph.nodes) check_op(node.target);
  walk_graph(graph, [&](const Arg& arg) {
    if (arg.is(Arg::Kind::Name)) check_op(arg.text);
    if (arg.is(Arg::Kind::Body) && runnable.graph.body(arg.text) == nullptr) {
      missing = fmt::format(
          "the body of the sub-graph {} is not in the file; put fx_graph_readable.py beside it, or "
          "capture the program",
          arg.text);
    }
  });
  for (const auto& body : graph.bodies) {
    if (missing.empty()) missing = missing_part(body, runnable);
  }
  return missing;
}

std::vector<std::string> warm_up_steps(const Runnable& runnable) {
  const Backend& backend = *runnable.context.backend;
  if (!backend.compiles || backend.stands_alone()) return {};
  // A warm-up compile would create a CUDA context, which cannot be forked.
  if (runnable.graph.uses_device("cuda")) {
    const bool mixed = runnable.graph.uses_device("cpu") || backend.runs_in_cpp;
    return mixed ? std::vector<std::string>{"cuda", "cpu"} : std::vector<std::string>{"cuda"};
  }
  if (!backend.builds_kernels) return {};
  const bool at_aten = runnable.context.level == Level::Aten && backend.takes_aten();
  return {"header", "cpu", at_aten ? "aten" : "torch"};
}

Environment job_environment(const Runnable& runnable, Environment env) {
  // An error then shows at the kernel that caused it, and not at some later call.
  if (runnable.graph.uses_device("cuda") && !runnable.context.backend->captures &&
      !runnable.replays())
    env["CUDA_LAUNCH_BLOCKING"] = "1";
  return env;
}

bool uses_streams(const Graph& graph) {
  const auto switches = [](const Node& node) {
    return contains_any(node.target, {"stream", "c10d"}) || is_custom_op(node.target);
  };
  return std::ranges::any_of(graph.nodes, switches) ||
         std::ranges::any_of(graph.bodies, uses_streams);
}

std::vector<std::string> op_of_each_node(const Graph& graph) {
  std::unordered_map<std::string, std::string> by_name;
  std::vector<std::string> ops;
  for (const auto& node : graph.nodes) {
    const auto unpacked = node.is_getitem() ? by_name.find(node.args[0].text) : by_name.end();
    ops.emplace_back(unpacked == by_name.end() ? node.op_name() : unpacked->second);
    by_name[node.name] = ops.back();
  }
  return ops;
}

Recording read_recording(const fs::path& path) {
  Recording recording;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    const Json json = Json::parse(line, nullptr, false);
    if (!json.is_object()) break;
    const std::string name = json.at("name");
    recording.values[name] = decode_value(json.at("value"));
    if (json.value("unrepeatable", false)) recording.unrepeatable.insert(name);
    if (json.value("mutating", false)) recording.mutating.insert(name);
    if (json.value("reshaped", false)) recording.reshaped.insert(name);
  }
  return recording;
}

Verdict unsupported(const std::string& why, Need need = Need::Other) {
  return {.outcome = Outcome::Unsupported,
          .phase = "load",
          .message = why,
          .signature = "unsupported: " + why,
          .need = need};
}

}  // namespace

bool has_gpu_driver() { return is_present("/dev/nvidiactl") || is_present("/dev/dxg"); }

Runnable any_gpu_graph() {
  return {.graph = {.outputs = {Arg::named(Arg::Kind::Device, "cuda")}}, .context = {}};
}

std::string choose_python(const std::string& given) {
  if (!given.empty()) {
    const auto found = find_program(given);
    if (found.empty()) throw Unavailable(fmt::format("--python {}: no such program", given));
    return found;
  }
  for (const auto* name : {"python", "python3"}) {
    if (const auto beside = own_executable().parent_path() / name; is_file(beside)) return beside;
  }
  return "python3";
}

Installation::Installation(const Settings& settings, Pool& pool)
    : settings_(settings),
      workspace_(pool.workspace()),
      store_(workspace_.new_folder("store")),
      python_(choose_python(settings.python)),
      width_(settings.jobs > 0 ? settings.jobs : available_cores()),
      pool_(pool) {}

Installation::~Installation() {
  std::error_code ignored;
  for (const auto& folder : recordings_) fs::remove_all(folder, ignored);
}

bool Installation::follow_python(const fs::path& python) {
  // An environment has one interpreter under several names.
  std::error_code ignored;
  const bool is_same = python.parent_path() == find_program(python_).parent_path() &&
                       fs::equivalent(python, find_program(python_), ignored);
  if (!settings_.python.empty() || !is_file(python) || is_same) return false;
  python_ = python;
  shared_.reset();
  return true;
}

std::int64_t Installation::memory_limit() const {
  return settings_.memory > 0 ? settings_.memory : total_memory() / 2;
}

Launch Installation::bare_worker() const {
  return {.command = {python_, unpacked_workers() / "python/worker.py"},
          .env = {{"TORCHINDUCTOR_COMPILE_THREADS", "1"},
                  {"TORCH_COMPILE_DEBUG", "0"},
                  {"PYTORCH_NVML_BASED_CUDA_CHECK", "1"},
                  {"PYTHONHASHSEED", "0"},
                  {"OMP_WAIT_POLICY", "PASSIVE"}}};
}

Launch Installation::python_worker(const Runnable& runnable) const {
  const Context& context = runnable.context;
  // A graph's job switches these caches off, which a variable would overrule.
  const std::array switches{"TORCHINDUCTOR_FX_GRAPH_CACHE", "TORCHINDUCTOR_AUTOGRAD_CACHE"};
  const bool is_plain =
      context.env.empty() && context.imports.empty() && !context.backend->runs_in_cpp &&
      !runnable.graph.uses_device("cuda") &&
      std::ranges::all_of(switches, [](const char* name) { return environment(name).empty(); });
  if (shared_ && is_plain) return *shared_;
  Launch launch = bare_worker();
  launch.unset.assign(switches.begin(), switches.end());
  launch.command.insert(launch.command.end(), context.imports.begin(), context.imports.end());
  for (const auto& [name, value] : context.env) launch.env[name] = value;
  if (!context.imports.empty()) launch.env["PYTHONPATH"] = import_path();
  if (!runnable.graph.uses_device("cuda")) launch.env["CUDA_VISIBLE_DEVICES"] = "";
  return launch;
}

const std::vector<std::string>& Installation::caches() {
  if (!caches_.empty()) return caches_;
  const auto answer = workspace_.new_folder("caches") / "answer.json";
  const FinishedJob ended = pool_.run(
      {.launch = {.command = {python_, "-IS", unpacked_workers() / "python/caches.py", answer},
                  .cwd = fs::current_path()},
       .timeout = kDefaultTimeout});
  if (!ended.exit.ok() || !is_file(answer))
    throw Unavailable(fmt::format("{} does not work as Python: {}", python_, trim(ended.log)));
  return caches_ = parse_json(read_file(answer), answer);
}

std::string Installation::import_path() const {
  auto folders = settings_.import_folders;
  folders.push_back(fs::current_path());
  if (const auto inherited = environment("PYTHONPATH"); !inherited.empty())
    folders.push_back(inherited);
  return join(folders, ":");
}

void Installation::expect_trials(const Runnable& like) {
  const auto steps = warm_up_steps(like);
  const Launch worker = python_worker(like);
  // The header takes seconds to build, and the first trial needs it only at its very end.
  pool_.warm(worker, {steps.begin(), std::ranges::find(steps, "cpu")});
  // Most repros end up at the torch level, and the first trial mostly waits for a build.
  if (std::ranges::count(steps, "aten") > 0)
    after_next_trial_ = [this, worker] { pool_.warm(worker, {"torch"}); };
}

void Installation::expect_no_kernels(const Runnable& like) {
  pool_.warm(python_worker(like), {"no kernels"});
}

Json Installation::facts(const Runnable& runnable) {
  return pool_.facts(python_worker(runnable), "torch", {});
}

Json Installation::toolchain_facts() { return pool_.facts(python_worker({}), "compiler", {"cpu"}); }

std::optional<Verdict> Installation::refusal(const Runnable& runnable) {
  const Backend& backend = *runnable.context.backend;
  if (const auto why = why_unsupported(runnable); !why.empty())
    return unsupported(why +
                       "; capture the program instead: fxreduce minify -o out -- python app.py");
  if (auto missing = missing_part(runnable.graph, runnable); !missing.empty())
    return unsupported(missing);
  for (const std::string_view device : {"xpu", "mps", "hpu", "mtia", "xla"}) {
    if (runnable.graph.uses_device(device))
      return unsupported(fmt::format("the graph is for {}; --device cpu moves it", device));
  }
  if (runnable.graph.uses_device("cuda") && facts(runnable).at("gpus") == 0)
    return unsupported("the graph is for CUDA, and torch sees no GPU; --device cpu moves it",
                       Need::Gpu);
  if (backend.captures && !runnable.graph.uses_device("cuda"))
    return unsupported("only a graph on a GPU can be captured; --device cuda moves it");
  if (backend.runs_in_cpp && !libtorch_worker(runnable).failure.empty())
    return unsupported(libtorch_worker(runnable).failure);
  return std::nullopt;
}

const Installation::Built& Installation::libtorch_worker(const Runnable& runnable) {
  const bool cuda = runnable.graph.uses_device("cuda");
  if (!libtorch_workers_.contains(cuda)) {
    const FinishedJob ended = pool_.run({.launch = python_worker(runnable),
                                         .request = encode(BuildRequest{cuda}),
                                         .timeout = kBuildSeconds});
    const bool built = ended.answer().is_string();
    libtorch_workers_[cuda] = {.path = built ? ended.answer() : "",
                               .failure = built ? "" : classify(ended, true).message};
  }
  return libtorch_workers_[cuda];
}

void Installation::place_on_gpu(Job& job, const Runnable& runnable, bool streams) {
  // The driver makes contexts far faster with one work queue, but streams then cannot overlap.
  constexpr const char* kQueues = "CUDA_DEVICE_MAX_CONNECTIONS";
  if (!streams && environment(kQueues).empty()) job.request["env"][kQueues] = "1";
  const Json known = facts(runnable);
  // A context, and inputs three times over: for eager, for the compiled graph, and for the rest.
  double bytes = kCudaContextBytes;
  for (const auto& input : runnable.graph.inputs)
    bytes += input.tensor ? 3.0 * static_cast<double>(input.tensor->storage.bytes) : 0;
  job.gpus = known.at("gpus");
  // Trials of a large model take turns, or together they would fill a card that the program did
  // not.
  job.gpu_share =
      bytes > kLargeTrialBytes ? 1 : bytes / known.value("gpu_memory", kAssumedGpuBytes);
}

Job Installation::job_for(const Runnable& runnable, Json request, double timeout) {
  Job job{.launch = python_worker(runnable),
          .request = std::move(request),
          .timeout = timeout,
          .memory = memory_limit()};
  if (runnable.graph.uses_device("cuda")) place_on_gpu(job, runnable, uses_streams(runnable.graph));
  return job;
}

Ticket Installation::start(const Runnable& runnable, const TrialOptions& options) {
  if (auto refused = refusal(runnable)) {
    const Ticket ticket = refused_.empty() ? kFirstRefusal : refused_.rbegin()->first + 1;
    refused_[ticket] = std::move(*refused);
    return ticket;
  }
  const TrialRequest request{.runnable = runnable,
                             .stop_at = phases_after(options.stop_after),
                             .lower_to = options.save_to,
                             .env = job_environment(runnable, options.env),
                             .loop_limit = options.loop_limit};
  Job job = job_for(runnable, encode(request), options.timeout > 0 ? options.timeout : timeout());
  job.warm = warm_up_steps(runnable);
  // Python is needed only to compile, or to give the reference for a comparison.
  if (runnable.context.backend->stands_alone() && !runnable.context.accuracy.check)
    job.launch = {.command = {libtorch_worker(runnable).path}};
  const Ticket ticket = pool_.start(std::move(job));
  if (after_next_trial_) std::exchange(after_next_trial_, nullptr)();
  Started& started = started_[ticket];
  started.eager_is_tested = !runnable.context.backend->compiles;
  started.ops = op_of_each_node(runnable.graph);
  for (const auto& node : runnable.graph.nodes) started.nodes.push_back(node.name);
  return ticket;
}

std::pair<Ticket, Verdict> Installation::wait(std::span<const Ticket> tickets) {
  for (const Ticket ticket : tickets) {
    if (refused_.contains(ticket)) return {ticket, refused_.extract(ticket).mapped()};
  }
  const auto [ticket, ended] = pool_.wait(tickets);
  const Started started = std::move(started_.extract(ticket).mapped());
  Verdict verdict = classify(ended, started.eager_is_tested);
  std::vector<std::string> site;
  // A worker knows the node at position N as vN.
  for (auto& group : verdict.blame) {
    for (auto& name : group) {
      const auto position =
          static_cast<std::size_t>(name.empty() ? -1 : to_integer(name.substr(1)).value_or(-1));
      name = position < started.nodes.size() ? started.nodes[position] : "";
      // A crash blames all of a kernel. Of wrong results, later ones may follow from the first.
      if (!name.empty() && (verdict.outcome == Outcome::Crash || &group == verdict.blame.data()))
        site.push_back(started.ops[position]);
    }
    std::erase(group, "");
  }
  add_site(verdict, site);
  return {ticket, std::move(verdict)};
}

void Installation::cancel(Ticket ticket) {
  started_.erase(ticket);
  if (refused_.erase(ticket) == 0) pool_.cancel(ticket);
}

Recorded Installation::record(const Runnable& runnable, bool values) {
  if (auto refused = refusal(runnable)) return {.recording = {}, .verdict = std::move(*refused)};
  const RecordRequest request{
      .runnable = runnable, .keep_values = values, .env = job_environment(runnable, {})};
  Job job = job_for(
      runnable, encode(request),
      std::max(timeout(), runnable.context.backend == &eager_backend() ? 0 : kDefaultTimeout));
  const auto folder = job.folder = recordings_.emplace_back(workspace_.new_folder("recording"));
  const Ticket ticket = pool_.start(std::move(job));
  // The job is forked first, so that it runs while the worker gets ready for the trials.
  pool_.warm(python_worker(runnable), warm_up_steps(runnable));
  const Verdict verdict = classify(pool_.await(ticket), false);
  return {.recording = read_recording(folder / "values.jsonl"), .verdict = verdict};
}

}  // namespace fxr
