#include "minifier/explain/explain.hpp"

#include "harness/base/progress.hpp"
#include "harness/base/text.hpp"
#include "harness/process/cooperation.hpp"
#include "harness/verdict/classify.hpp"

namespace fxr {
namespace {

/// Inductor cannot do without some decompositions, so they are judged short of it.
const Backend& decomposing() {
  return *find_backend(&Backend::torch_name, "aot_eager_decomp_partition");
}

}  // namespace

Cure cure_for(const Part& part) {
  Cure cure = without_part(part.kind, part.name);
  if (part.kind == "decomposition") cure.backend = &decomposing();
  return cure;
}

std::vector<Part> parts_used(const fs::path& notes) {
  std::vector<Part> used;
  const auto text = read_head(notes / "parts", kMaxTextBytes);
  for (const auto line : lines(text)) {
    const Json json = Json::parse(line, nullptr, false);
    if (json.contains("kind"))
      used.push_back({json.at("kind"), json.at("name"), json.at("file"), json.at("group")});
    if (!json.contains("idle")) continue;
    const auto idle = std::ranges::find(used.rbegin(), used.rend(),
                                        json.at("idle").get<std::string>(), &Part::name);
    if (idle != used.rend()) used.erase(std::next(idle).base());
  }
  std::vector<Part> parts;
  for (const auto* kind : {"pattern", "pass", "decomposition", "lowering"}) {
    for (const Part& part : used) {
      const auto is_same = [&](const Part& other) {
        return other.kind == kind && other.name == part.name;
      };
      if (part.kind == kind && std::ranges::none_of(parts, is_same)) parts.push_back(part);
    }
  }
  return parts;
}

namespace {

class Diagnostician {
 public:
  Diagnostician(const Question& question, Probe& probe, Diagnosis& diagnosis)
      : question_(question),
        probe_(probe),
        diagnosis_(diagnosis),
        target_(question.verdict, question.filter) {}

  void run() {
    const bool hangs = question_.verdict.outcome == Outcome::Timeout;
    const bool needs_inductor = question_.under_inductor || question_.under_trees;
    const Ticket eager = start("eager");
    const Ticket aot_eager = start("aot_eager");
    std::optional<Ticket> inductor;
    if (needs_inductor && !hangs) inductor = start("inductor");
    const bool fails_in_eager = fails("eager", eager);
    const bool fails_above = fails("aot_eager", aot_eager) || fails_in_eager;
    if (hangs && question_.under_inductor)
      diagnosis_.by_backend.emplace_back("inductor", question_.verdict);
    // A repro that fails under the cheaper backend that it names is not worth a kernel's build.
    if (hangs || (fails_above && !inductor)) return;
    const bool fails_in_inductor = fails("inductor", inductor ? *inductor : start("inductor"));
    if (!fails_in_inductor || fails_above || question_.under_trees) return;
    keep_kernels();
    if (!is_stale_read(question_.verdict) && question_.steady) find_part();
  }

 private:
  [[nodiscard]] double seconds_left() const { return question_.seconds - clock_.seconds(); }

  Ticket start(std::string_view name) {
    const Backend& backend = *find_backend(&Backend::torch_name, name);
    // Inductor is left as the repro calls it, with its mode and options.
    Cure cure =
        backend.builds_kernels && question_.under_inductor ? Cure{} : cheaper_backend(backend);
    if (backend.builds_kernels && question_.under_trees)
      cure.config["torch._inductor.config.triton.cudagraphs"] = Arg::boolean(true);
    if (backend.builds_kernels) cure.env["FXREDUCE_NOTES"] = question_.notes;
    return probe_.start(cure, {.timeout = seconds_left()});
  }

  /// Waits for the run under that backend, and notes its outcome.
  bool fails(const std::string& name, Ticket ticket) {
    const Verdict verdict = probe_.wait({&ticket, 1}).second;
    // Running out of the time for explaining is no outcome.
    if (verdict.outcome != Outcome::Timeout) diagnosis_.by_backend.emplace_back(name, verdict);
    return target_.hit_by(verdict);
  }

  void keep_kernels() {
    const Verdict& verdict = question_.verdict;
    const bool of_compiling = is_from_compiler(verdict) &&
                              !contains_any(verdict.signature, {"CUDA ", "Compil"}) &&
                              !verdict.phase.ends_with("run");
    for (const auto* name : {"kernel.cpp", "kernel.py"}) {
      if (!of_compiling && is_file(question_.notes / name))
        diagnosis_.kernels[name] = read_file(question_.notes / name);
    }
  }

  void find_part() {
    const auto left = [this] { return seconds_left(); };
    const auto parts = parts_used(question_.notes);
    const bool in_decomposition =
        left() > 0 &&
        target_.hit_by(probe_.run(cheaper_backend(decomposing()), {.timeout = left()}));
    Flow scalar([&] {
      diagnosis_.needs_vector_kernels = question_.vectorised && !in_decomposition &&
                                        first_that_cures({scalar_kernels()}, probe_, left);
    });
    if (probe_.width() == 1) scalar.wait();
    std::vector<Cure> cures;
    for (const Part& part : parts) {
      if ((part.kind == "decomposition") == in_decomposition) cures.push_back(cure_for(part));
    }
    const auto found = first_that_cures(cures, probe_, left);
    for (const Part& part : parts) {
      if (found && without_part(part.kind, part.name).name == found->first.name)
        diagnosis_.part = part;
    }
    scalar.join();
  }

  const Question& question_;
  Probe& probe_;
  Diagnosis& diagnosis_;
  Target target_;
  Stopwatch clock_;
};

}  // namespace

void diagnose(const Question& question, Probe& probe, Diagnosis& diagnosis) {
  if (question.seconds > 0) Diagnostician(question, probe, diagnosis).run();
}

std::vector<Cure> rewrites_used(Probe& probe, const fs::path& notes) {
  probe.run({.name = "", .env = {{"FXREDUCE_NOTES", notes}}});
  std::vector<Cure> cures;
  for (const Part& part : parts_used(notes)) {
    if (one_of(part.kind, {"pattern", "pass"})) cures.push_back(without_part(part.kind, part.name));
  }
  return cures;
}

std::string_view stage_at_fault(const Runnable& runnable, const Verdict& verdict,
                                const Filter& filter, GraphRunner& runner) {
  const Target target(verdict, filter);
  const Context& context = runnable.context;
  const bool in_inductor = one_of(replace_all(verdict.phase, "backward ", ""),
                                  {"passes", "lowering", "scheduling", "codegen", "build"});
  if (context.backend->torch_name.empty() ||
      (context.backend->takes_aten() && (context.level == Level::Aten || in_inductor)))
    return context.backend->stage;
  for (const Backend& backend : backends()) {
    if (&backend == context.backend) break;
    Runnable earlier = runnable;
    earlier.context.backend = &backend;
    if (backend.uses_trees && !runnable.replays()) continue;
    if (backend.stops_above_inductor() && target.hit_by(runner.run(earlier))) return backend.stage;
  }
  return context.backend->stage;
}

}  // namespace fxr
