#include "cli/commands/common.hpp"

#include <iostream>

#include "harness/base/error.hpp"
#include "harness/base/progress.hpp"
#include "harness/base/text.hpp"
#include "harness/formats/read.hpp"

namespace fxr {

Loaded load_input(const Arguments& arguments, const Settings& settings, TensorStore& store) {
  Loaded loaded = read_input(
      arguments.input,
      {.store = store, .save_dir = settings.save_dir, .allow_code = settings.allow_code});
  keep_only_graph(arguments.graph, arguments.input, loaded);
  return loaded;
}

Sharding sharding_of(const ShardArguments& given) {
  if (given.slurm) return {1, given.shards, true, given.sbatch_options};
  if (given.shard.empty()) return {};
  const auto parts = split(given.shard, '/');
  Sharding sharding{to_integer(parts.front()).value_or(0), to_integer(parts.back()).value_or(0)};
  if (parts.size() != 2 || sharding.shard < 1 || sharding.shard > sharding.shards)
    throw InputError("--shard", "expected K/N with K from 1 to N, such as 2/3");
  return sharding;
}

void print_warnings(const Loaded& loaded) {
  for (const auto& warning : loaded.warnings) warn(warning);
}

void print_result(const Arguments& arguments, const Json& json, const std::string& text) {
  clear_status();
  std::cout << (arguments.json ? dump_json(json, 2) : printable(trim(text))) << '\n';
}

}  // namespace fxr
