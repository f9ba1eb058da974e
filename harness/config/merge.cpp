#include "harness/config/merge.hpp"

#include <fmt/format.h>

#include "harness/base/error.hpp"
#include "harness/base/resources.hpp"
#include "harness/base/text.hpp"
#include "harness/graph/allow.hpp"

namespace fxr {
namespace {

constexpr std::size_t kMaxExtends = 16;
constexpr int kMaxValueDepth = 16;

/// The files that are being read, each extended by the one before it.
using Extended = std::vector<fs::path>;

/// A file of configs/, by its name or its level.
std::optional<Yaml> shipped(const std::string& name) {
  const auto file = fmt::format("configs/{}{}.yaml", to_integer(name) ? "level" : "",
                                replace_all(name, ".yaml", ""));
  const auto text = resource(file);
  return text.empty() ? std::nullopt : std::optional(Yaml::parse(std::string(text), file));
}

Arg torch_value(const Yaml& yaml, int depth = 0) {
  if (depth > kMaxValueDepth)
    yaml.fail(fmt::format("this value is nested over the limit of {} levels", kMaxValueDepth));
  if (yaml.is_null()) return {};
  if (yaml.is_list() || yaml.is_map()) {
    Arg out = Arg::of(yaml.is_list() ? Arg::Kind::List : Arg::Kind::Dict, {});
    if (yaml.is_list()) {
      for (const auto& item : yaml.items()) out.items.push_back(torch_value(item, depth + 1));
    } else {
      for (const auto& [key, value] : yaml.entries())
        out.items.insert(out.items.end(), {Arg::string(key), torch_value(value, depth + 1)});
    }
    return out;
  }
  const auto text = yaml.text();
  if (const auto whole = to_integer(text)) return Arg::number(*whole);
  if (const auto real = to_real(text)) return Arg::floating(*real);
  if (const auto truth = to_flag(text)) return Arg::boolean(*truth);
  return text == "None" ? Arg{} : Arg::string(text);
}

void read_torch_config(const Yaml& map, Settings& settings) {
  for (const auto& [name, yaml] : map.entries()) {
    // `inductor.cpp.simdlen` is short for `torch._inductor.config.cpp.simdlen`.
    const auto dot = std::min(name.find('.'), name.size());
    const auto key = name.starts_with("torch.")
                         ? name
                         : "torch._" + name.substr(0, dot) + ".config" + name.substr(dot);
    if (!is_config_key(key))
      yaml.fail(
          fmt::format("{} must start with inductor., dynamo. or functorch.", yaml_string(name)));
    const Arg value = torch_value(yaml);
    const auto permission = config_permission(key, value);
    if (permission == Permission::Refused)
      yaml.fail(fmt::format("{} cannot be set here: its value could name code or a path", name));
    if (permission == Permission::Irrelevant)
      yaml.fail(fmt::format("{} cannot be set here: fxreduce manages caches, logs and dumps itself",
                            name));
    settings.torch_config[key] = value;
  }
}

std::vector<std::string> option_keys() {
  std::vector<std::string> keys;
  for (const auto& option : options()) keys.push_back(option.key);
  return keys;
}

void read_config(const Yaml& yaml, Settings& settings, const Extended& chain = {});

void read_level(const std::string& level, Settings& settings) {
  if (!one_of(level, {"auto", "1", "2", "3", "4"}))
    throw Malformed(fmt::format("expected auto, 1, 2, 3 or 4, found {}", yaml_string(level)));
  read_config(shipped(level).value(), settings);
}

void read_base(const Yaml& name, Settings& settings, Extended chain) {
  const auto path = fs::path(name.file()).parent_path() / name.text();
  chain.emplace_back(name.file());
  std::error_code missing;
  if (std::ranges::any_of(
          chain, [&](const fs::path& file) { return fs::equivalent(file, path, missing); }))
    name.fail("these files extend each other in a circle");
  if (chain.size() > kMaxExtends)
    name.fail(fmt::format("extends is nested over the limit of {} files", kMaxExtends));
  const auto base = is_file(path) ? Yaml::load(path) : shipped(name.text());
  if (!base)
    name.fail(fmt::format("there is no file {} and no shipped config of that name", path.string()));
  read_config(*base, settings, chain);
}

void read_option(const Option& option, const Yaml& value, Settings& settings) {
  for (auto text : option.key == "import" ? value.texts() : std::vector{value.text()}) {
    const bool is_path = option.key == "save_dir" || text.ends_with(".py") ||
                         (option.key == "python" && contains(text, "/"));
    if (is_path) text = fs::path(value.file()).parent_path() / text;
    try {
      option.set(settings, text);
    } catch (const Malformed& fault) {
      value.fail(option.key + ": " + fault.what());
    }
  }
}

void read_config(const Yaml& yaml, Settings& settings, const Extended& chain) {
  auto keys = option_keys();
  keys.insert(keys.end(), {"version", "extends", "level", "torch_config"});
  yaml.check_version(kConfigVersion);
  yaml.allow_keys(keys);
  if (const auto base = yaml.find("extends")) read_base(*base, settings, chain);
  if (const auto level = yaml.find("level"))
    read_level(level->choice({"auto", "1", "2", "3", "4"}), settings);
  for (const auto& option : options()) {
    if (const auto value = yaml.find(option.key)) read_option(option, *value, settings);
  }
  if (const auto map = yaml.find("torch_config")) read_torch_config(*map, settings);
}

/// Runs `read`, and says where a bad value came from.
template <typename Read>
void from_source(const std::string& source, const Read& read) {
  try {
    read();
  } catch (const Malformed& fault) {
    throw InputError(source, fault.what());
  }
}

}  // namespace

Settings merge_settings(const Flags& flags, const std::string& case_config,
                        const std::optional<Yaml>& case_settings) {
  Settings settings;
  for (const auto& file : {flags.config, case_config}) {
    if (file.empty()) continue;
    const auto named = is_present(file) ? std::nullopt : shipped(file);
    read_config(named ? *named : Yaml::load(file), settings);
  }
  if (case_settings) read_config(*case_settings, settings);
  for (const std::string variable : {"AOTINDUCTOR_REPRO_LEVEL", "TORCHDYNAMO_REPRO_LEVEL"}) {
    if (const auto level = environment(variable); !level.empty())
      from_source(variable, [&] { read_level(level, settings); });
  }
  for (const auto& option : options()) {
    const auto value = option.variable.empty() ? "" : environment(option.variable);
    if (!value.empty()) from_source(option.variable, [&] { option.set(settings, value); });
  }
  if (!flags.level.empty()) from_source("--level", [&] { read_level(flags.level, settings); });
  for (const auto& given : flags.values) {
    const auto option = std::ranges::find(options(), given.first, &Option::key);
    if (option == options().end())
      throw InputError("--set",
                       fmt::format("unknown key {}; did you mean {}?", yaml_string(given.first),
                                   nearest(given.first, option_keys())));
    from_source(option->flag(), [&] { option->set(settings, given.second); });
  }
  return settings;
}

}  // namespace fxr
