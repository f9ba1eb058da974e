#pragma once

#include "cli/commands/arguments.hpp"
#include "cli/workflows/suite/shards.hpp"
#include "harness/base/json.hpp"
#include "harness/formats/loaded.hpp"

namespace fxr {

/// Reads the input, and keeps only the graph that --graph names, if it names one.
Loaded load_input(const Arguments& arguments, const Settings& settings, TensorStore& store);
Sharding sharding_of(const ShardArguments& given);

void print_warnings(const Loaded& loaded);

/// Prints `json` with --json, and `text` without it.
void print_result(const Arguments& arguments, const Json& json, const std::string& text);

}  // namespace fxr
