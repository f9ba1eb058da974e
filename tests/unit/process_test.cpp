#include "harness/process/process.hpp"

#include <sys/stat.h>

#include "harness/pool/pool.hpp"
#include "harness/process/cooperation.hpp"
#include "harness/process/limits.hpp"
#include "harness/process/log.hpp"
#include "support.hpp"

namespace fxr {
namespace {

GroupLimits limits_with(std::string_view membership,
                        const std::map<std::string, std::string>& files) {
  const TempDir root;
  for (const auto& [name, text] : files) {
    make_directory((root.path() / name).parent_path());
    write_file(root.path() / name, text + "\n");
  }
  return group_limits(membership, root.path());
}

}  // namespace

TEST_CASE("the tightest limit of a nested control group counts") {
  const auto limits =
      limits_with("0::/slurm/job:7/step\n", {{"slurm/memory.max", "4000"},
                                             {"slurm/cpu.max", "max 100000"},
                                             {"slurm/job:7/memory.max", "9000"},
                                             {"slurm/job:7/cpu.max", "250000 100000"},
                                             {"slurm/job:7/step/memory.max", "max"},
                                             {"other/memory.max", "1"}});
  CHECK(limits.bytes == 4000);
  CHECK(limits.cores == 3);
}

TEST_CASE("control groups of version 1 are read, also from inside a container") {
  const auto limits = limits_with("9:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc\n0::/\n",
                                  {{"memory/memory.limit_in_bytes", "5000"},
                                   {"cpu,cpuacct/cpu.cfs_quota_us", "50000"},
                                   {"cpu,cpuacct/cpu.cfs_period_us", "100000"}});
  CHECK(limits.bytes == 5000);
  CHECK(limits.cores == 1);
  const auto none = limits_with(
      "4:cpu:/\n", {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}});
  CHECK(!none.bytes);
  CHECK(!none.cores);
}

TEST_CASE("a log keeps its head and its tail, and little else") {
  Workspace workspace;
  const auto log = workspace.path() / "log";
  Process process(
      {.command = {"sh", "-c", "echo first; yes | head -c 60000000; echo last"}, .log = log},
      workspace);
  while (!process.poll()) pause_briefly();
  process.poll();
  struct stat facts {};
  REQUIRE(stat(log.c_str(), &facts) == 0);
  CHECK(facts.st_blocks * 512 < 5'000'000);
  CHECK(read_log(log).starts_with("first\ny\n"));
  CHECK(read_log(log).ends_with("y\nlast\n"));
  CHECK(read_log(log).size() < 40'000);
}

TEST_CASE("a descendant ends with its process, even with no environment and in its own session") {
  Workspace workspace;
  const auto log = workspace.path() / "log";
  std::optional<Process> process;
  process.emplace(Launch{.command = {"sh", "-c", "env -i setsid sh -c 'echo $$; exec sleep 100' &"},
                         .log = log},
                  workspace);
  while (read_log(log).empty()) pause_briefly();
  const auto alive = fs::path("/proc") / trim(read_log(log)) / "cwd";
  CHECK(is_present(alive));
  process.reset();
  CHECK(!is_present(alive));
}

TEST_CASE("a flow runs only while its owner waits, and hands over what it throws") {
  bool began = false;
  Flow flow([&] {
    began = true;
    throw Unavailable("no such thing");
  });
  CHECK(!began);
  CHECK_THROWS_AS(flow.join(), Unavailable);
  CHECK((began && flow.done()));
}

TEST_CASE("a flow that is given up ends its jobs, and the flows that it has started") {
  Workspace workspace;
  Pool pool(workspace);
  const auto noted = workspace.new_folder("note") / "pid";
  {
    const Flow outer([&] {
      Flow([&] {
        pool.run({.launch = {.command = {"sh", "-c",
                                         "echo $$ >$0.new; mv $0.new $0; exec sleep 600", noted}},
                  .timeout = 600});
      }).join();
    });
    while (!is_file(noted)) pause_briefly();
  }
  CHECK(!is_present("/proc/" + std::string(trim(read_file(noted)))));
}

}  // namespace fxr
