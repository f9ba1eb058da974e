#include "harness/trial/lab.hpp"

#include <fmt/format.h>

#include <fstream>

#include "harness/base/error.hpp"
#include "harness/base/resources.hpp"
#include "harness/base/text.hpp"
#include "harness/formats/program_json.hpp"
#include "harness/graph/allow.hpp"
#include "harness/trial/classify.hpp"

namespace fxr {
namespace {

/// Tickets of trials that never start are counted from here, clear of the pool's.
constexpr Ticket kFirstRefusal = Ticket{1} << 62U;
constexpr double kBuildSeconds = 900;
constexpr double kCudaContextBytes = 1e9;
constexpr double kAssumedGpuBytes = 8e9;

/// What a graph needs that only the user can give, or "".
std::string missing_part(const Graph& graph, const Program& program) {
  std::string missing;
  const auto check_op = [&](const std::string& target) {
    if (is_custom_op(target) && program.context.imports.empty()) {
      missing =
          fmt::format("{} is a custom op; pass --import with the module that defines it", target);
    }
    if (contains(target, "triton_kernel_wrapper") && program.context.kernels.empty()) {
      missing =
          "the graph calls a Triton kernel, which is code; pass --allow-code if you trust the file "
          "(dumps of older torch do not hold their kernels)";
    }
  };
  for (const auto& node : graph.nodes) check_op(node.target);
  walk_graph(graph, [&](const Arg& arg) {
    if (arg.is(Arg::Kind::Name)) check_op(arg.text);
    if (arg.is(Arg::Kind::Body) && program.graph.body(arg.text) == nullptr) {
      missing = fmt::format(
          "the body of the sub-graph {} is not in the file; put fx_graph_readable.py beside it, or "
          "capture the program",
          arg.text);
    }
  });
  for (const auto& body : graph.bodies) {
    if (missing.empty()) missing = missing_part(body, program);
  }
  return missing;
}

bool needs_libtorch(const Context& context) {
  return context.backend == "aoti" || context.backend.starts_with("libtorch");
}

std::vector<std::string> warm_up_steps(const Program& program) {
  const Context& context = program.context;
  if (context.backend == "eager" || context.backend.starts_with("libtorch")) return {};
  // A warm-up compile would create a CUDA context, which cannot be forked.
  if (program.graph.uses_device("cuda")) {
    const bool mixed = program.graph.uses_device("cpu") || context.backend == "aoti";
    return mixed ? std::vector<std::string>{"cuda", "cpu"} : std::vector<std::string>{"cuda"};
  }
  if (!one_of(context.backend, {"inductor", "aoti"})) return {};
  return {"cpu", context.level == Level::Aten && context.backend == "inductor" ? "aten" : "torch"};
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

Verdict unsupported(const std::string& why) {
  return {.outcome = Outcome::Unsupported,
          .phase = "load",
          .message = why,
          .signature = "unsupported: " + why};
}

}  // namespace

Program any_gpu_program() {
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

Lab::Lab(const Settings& settings, Pool& pool)
    : settings_(settings),
      workspace_(pool.workspace()),
      python_(choose_python(settings.python)),
      width_(settings.jobs > 0 ? settings.jobs : available_cores()),
      pool_(pool) {}

Lab::~Lab() {
  std::error_code ignored;
  for (const auto& folder : recordings_) fs::remove_all(folder, ignored);
}

std::int64_t Lab::memory_limit() const {
  return settings_.memory > 0 ? settings_.memory : total_memory() / 2;
}

Launch Lab::python_worker(const Program& program) const {
  Launch launch{.command = {python_, unpacked_workers() / "python/worker.py"},
                .env = program.context.env};
  launch.command.insert(launch.command.end(), program.context.imports.begin(),
                        program.context.imports.end());
  // With the graph caches on, a candidate could fail, or pass, on the strength of another's entry.
  launch.env.insert({{"TORCHINDUCTOR_FX_GRAPH_CACHE", "0"},
                     {"TORCHINDUCTOR_AUTOGRAD_CACHE", "0"},
                     {"TORCHINDUCTOR_COMPILE_THREADS", "1"},
                     {"TORCH_COMPILE_DEBUG", "0"},
                     {"PYTORCH_NVML_BASED_CUDA_CHECK", "1"},
                     {"PYTHONHASHSEED", "0"},
                     {"OMP_WAIT_POLICY", "PASSIVE"}});
  if (!program.context.imports.empty()) launch.env["PYTHONPATH"] = import_path();
  if (!program.graph.uses_device("cuda")) launch.env["CUDA_VISIBLE_DEVICES"] = "";
  return launch;
}

std::string Lab::import_path() const {
  auto folders = settings_.import_folders;
  folders.push_back(fs::current_path());
  if (const auto inherited = environment("PYTHONPATH"); !inherited.empty())
    folders.push_back(inherited);
  return join(folders, ":");
}

Json Lab::facts(const Program& program) { return pool_.facts(python_worker(program), "torch", {}); }

Json Lab::toolchain_facts() { return pool_.facts(python_worker({}), "compiler", {"cpu"}); }

std::string Lab::gap(const Program& program) {
  if (auto missing = missing_part(program.graph, program); !missing.empty()) return missing;
  for (const std::string_view device : {"xpu", "mps", "hpu", "mtia", "xla"}) {
    if (program.graph.uses_device(device))
      return fmt::format("the graph is for {}; --device cpu moves it", device);
  }
  if (program.graph.uses_device("cuda") && facts(program).at("gpus") == 0)
    return "the graph is for CUDA, and torch sees no GPU; --device cpu moves it";
  if (program.context.backend == "libtorch-cudagraph" && !program.graph.uses_device("cuda"))
    return "only a graph on a GPU can be captured; --device cuda moves it";
  if (needs_libtorch(program.context)) return libtorch_worker(program).failure;
  return "";
}

const Lab::Built& Lab::libtorch_worker(const Program& program) {
  const bool cuda = program.graph.uses_device("cuda");
  if (!libtorch_workers_.contains(cuda)) {
    const Ended ended = pool_.run({.launch = python_worker(program),
                                   .request = {{"job", "build"},
                                               {"cuda", cuda},
                                               {"stop_at", Json::array()},
                                               {"env", Json::object()}},
                                   .timeout = kBuildSeconds});
    const bool built = ended.result.contains("path");
    libtorch_workers_[cuda] = {.path = built ? ended.result.at("path") : "",
                               .failure = built ? "" : classify(ended, true).message};
  }
  return libtorch_workers_[cuda];
}

void Lab::place_on_gpu(Job& job, const Program& program) {
  const Json known = facts(program);
  // A context, and inputs three times over: for eager, for the compiled graph, and for the rest.
  double bytes = kCudaContextBytes;
  for (const auto& input : program.graph.inputs)
    bytes += input.tensor ? 3.0 * static_cast<double>(input.tensor->storage.bytes) : 0;
  job.gpus = known.at("gpus");
  job.gpu_share = bytes / known.value("gpu_memory", kAssumedGpuBytes);
}

Job Lab::job_for(const Program& program, const std::string& kind, const TrialOptions& options) {
  Job job{.launch = python_worker(program),
          .timeout = options.timeout > 0 ? options.timeout : timeout(),
          .memory = memory_limit()};
  job.request = {{"job", kind},
                 {"program", encode(program)},
                 {"stop_at", phases_after(options.stop_after)},
                 {"lower_to", options.lower_to},
                 {"env", options.env},
                 {"cuda", program.graph.uses_device("cuda")}};
  if (!program.graph.uses_device("cuda")) return job;
  place_on_gpu(job, program);
  // An error then shows at the kernel that caused it, and not at some later call.
  if (program.context.backend != "libtorch-cudagraph")
    job.request["env"]["CUDA_LAUNCH_BLOCKING"] = "1";
  return job;
}

Ticket Lab::start(const Program& program, const TrialOptions& options) {
  if (const auto why = gap(program); !why.empty()) {
    const Ticket ticket = refused_.empty() ? kFirstRefusal : refused_.rbegin()->first + 1;
    refused_[ticket] = unsupported(why);
    return ticket;
  }
  Job job = job_for(program, "trial", options);
  job.warm = warm_up_steps(program);
  // Python is needed only to compile, or to give the reference for a comparison.
  if (program.context.backend.starts_with("libtorch") && !program.context.accuracy.check) {
    job.launch = {.command = {libtorch_worker(program).path}};
  }
  const Ticket ticket = pool_.start(std::move(job));
  Started& started = started_[ticket];
  started.eager_is_tested = one_of(program.context.backend, {"eager", "libtorch"});
  for (const auto& node : program.graph.nodes) started.nodes.push_back(node.name);
  return ticket;
}

std::pair<Ticket, Verdict> Lab::wait(std::span<const Ticket> tickets) {
  for (const Ticket ticket : tickets) {
    if (refused_.contains(ticket)) return {ticket, refused_.extract(ticket).mapped()};
  }
  const auto [ticket, ended] = pool_.wait(tickets);
  const Started started = std::move(started_.extract(ticket).mapped());
  Verdict verdict = classify(ended, started.eager_is_tested);
  // A worker knows the node at position N as vN.
  for (auto& group : verdict.blame) {
    for (auto& name : group) {
      const auto position =
          static_cast<std::size_t>(name.empty() ? -1 : to_integer(name.substr(1)).value_or(-1));
      name = position < started.nodes.size() ? started.nodes[position] : "";
    }
    std::erase(group, "");
  }
  return {ticket, std::move(verdict)};
}

void Lab::cancel(Ticket ticket) {
  started_.erase(ticket);
  if (refused_.erase(ticket) == 0) pool_.cancel(ticket);
}

Recorded Lab::record(const Program& program, bool values) {
  if (const auto why = gap(program); !why.empty())
    return {.recording = {}, .verdict = unsupported(why)};
  Job job = job_for(
      program, "record",
      {.timeout = std::max(timeout(), program.context.backend == "eager" ? 0 : kDefaultTimeout)});
  job.request["keep_values"] = values;
  const auto folder = job.folder = recordings_.emplace_back(workspace_.new_folder("recording"));
  const Ticket ticket = pool_.start(std::move(job));
  // The job is forked first, so that it runs while the worker gets ready for the trials.
  pool_.warm(python_worker(program), warm_up_steps(program));
  const Verdict verdict = classify(pool_.wait({&ticket, 1}).second, false);
  return {.recording = read_recording(folder / "values.jsonl"), .verdict = verdict};
}

}  // namespace fxr
