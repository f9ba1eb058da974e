#include "harness/trial/doctor.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/text.hpp"
#include "harness/process/sandbox.hpp"
#include "harness/trial/installation.hpp"

namespace fxr {
namespace {

/// Compiles `x.exp()` and compares it with eager.
Verdict try_small_graph(Installation& installation, const std::string& device) {
  Runnable runnable{
      .graph = {.inputs = {{.name = "x",
                            .tensor = plain_tensor("x", dtype_named("float32"), {32}, device)}},
                .nodes = {{.name = "y",
                           .target = "torch.ops.aten.exp.default",
                           .args = {Arg::ref("x")}}},
                .outputs = {Arg::ref("y")}},
      .context = {.accuracy = {.check = true}}};
  return installation.run(runnable);
}

MachineCheck check_isa(const Json& facts) {
  const std::string isa = facts.at("isa");
  const std::string capability = facts.at("cpu_capability");
  if (!isa.empty()) return {"vector ISA", "ok", isa};
  if (one_of(capability, {"DEFAULT", "NO AVX"}))
    return {"vector ISA", "warning", "none on this CPU",
            "Bugs in vector kernels cannot show here."};
  const auto sleef = fs::path(facts.value("prefix", "")) / "lib/libsleef.so.3";
  return {"vector ISA", "warning",
          fmt::format(
              "the CPU has {}, but Inductor emits scalar kernels, which hides bugs in vector ones",
              capability),
          is_file(sleef)
              ? "This conda build needs: export LD_PRELOAD=" + shell_quote(sleef.string())
              : "Install a newer g++, and unset ATEN_CPU_CAPABILITY."};
}

MachineCheck check_gpu(Installation& installation) {
  const Json facts = installation.facts(any_gpu_graph());
  if (facts.at("gpus") == 0) {
    return {"GPU", "warning",
            facts.value("cuda", "").empty() ? "this torch has no CUDA" : "torch sees none",
            "CPU programs need none. To try a graph that was saved on a GPU, pass --device cpu."};
  }
  const Verdict verdict = try_small_graph(installation, "cuda");
  const auto found = fmt::format("{} x {}, CUDA {}", facts.at("gpus").dump(),
                                 facts.value("gpu", "GPU"), facts.value("cuda", ""));
  if (verdict.outcome == Outcome::Pass) return {"GPU", "ok", found};
  return {"GPU", "warning", found + ": " + verdict.summary(),
          "Check the driver, and that triton is installed."};
}

MachineCheck check_hooks(Installation& installation) {
  const Json names =
      installation.pool().facts(installation.python_worker({}), "names", {"names"}).at("names");
  const std::vector<std::string> missing = names.at("missing");
  if (missing.empty())
    return {"hooks", "ok",
            fmt::format("torch has all {} private names in use", names.at("checked").dump())};
  return {"hooks", "warning", "torch lacks " + join(missing, "; "),
          "Use a newer fxreduce, or report this with the version of torch."};
}

MachineCheck check_sandbox(const Settings& settings) {
  Workspace workspace;
  const Sandbox sandbox(settings.sandbox, workspace);
  if (sandbox.confines()) return {"sandbox", "ok", sandbox.describe()};
  return {"sandbox", "warning", sandbox.describe(),
          "Running a program again needs user namespaces, Landlock (Linux 5.13), bubblewrap, or "
          "--no-sandbox."};
}

void check_all(const Settings& settings, std::vector<MachineCheck>& checks, MachineCheck& hooks) {
  Workspace workspace;
  Pool pool(workspace);
  Installation installation(settings, pool);
  if (find_program(installation.python()).empty()) throw Unavailable("there is no python3 on PATH");
  checks[0] = {"Python", "ok", installation.python()};
  Json facts = installation.facts({});
  checks[0].found += fmt::format(" ({})", facts.value("python", ""));
  checks[1] = {"torch", "ok", facts.at("torch")};
  hooks = check_hooks(installation);
  checks[4] = check_gpu(installation);
  const Verdict verdict = try_small_graph(installation, "cpu");
  if (verdict.outcome != Outcome::Pass) throw Unavailable(verdict.summary());
  facts = installation.toolchain_facts();
  checks[2] = {"compiler", "ok", facts.at("compiler_version")};
  checks[3] = check_isa(facts);
}

}  // namespace

std::vector<MachineCheck> check_machine(const Settings& settings) {
  std::vector<MachineCheck> checks{
      {"Python", "not run", "", "Install Python 3.10 or later, or pass --python."},
      {"torch", "not run", "",
       "Install torch 2.5 or later there, or pass --python with the interpreter that your program "
       "uses."},
      {"compiler", "not run", "",
       "Install g++ and Python's headers (apt install g++ python3-dev), or set CXX."},
      {"vector ISA", "not run", ""},
      {"GPU", "not run", ""},
  };
  MachineCheck hooks{"hooks", "not run", ""};
  try {
    check_all(settings, checks, hooks);
  } catch (const Unavailable& missing) {
    MachineCheck& failed = *std::ranges::find(checks, "not run", &MachineCheck::status);
    failed.status = "missing";
    failed.found = first_line(missing.what());
  }
  for (auto& check : checks) {
    if (check.status == "not run") check.advice.clear();
  }
  checks.push_back(hooks);
  checks.push_back(check_sandbox(settings));
  return checks;
}

}  // namespace fxr
