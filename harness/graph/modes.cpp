#include "harness/graph/modes.hpp"

#include <fmt/format.h>

#include "harness/base/json.hpp"
#include "harness/base/resources.hpp"
#include "harness/base/text.hpp"
#include "harness/graph/allow.hpp"
#include "harness/graph/dtype.hpp"

namespace fxr {
namespace {

bool is_dtype_by_device(const Arg& value) {
  for (std::size_t i = 0; i + 1 < value.items.size(); i += 2) {
    const auto& dtype = value.items[i + 1].text;
    if (!allowed_device(value.items[i].text) || dtype_named(dtype).name != dtype) return false;
  }
  return value.is(Arg::Kind::Dict);
}

std::map<std::string, std::string> take_autocast(Modes& modes) {
  std::map<std::string, std::string> dtypes;
  const auto items = modes[kAutocast].items;
  for (std::size_t i = 0; i + 1 < items.size(); i += 2) dtypes[items[i].text] = items[i + 1].text;
  modes.erase(kAutocast);
  return dtypes;
}

void put_autocast(Modes& modes, const std::map<std::string, std::string>& dtypes) {
  for (const auto& [device, dtype] : dtypes) {
    auto& items = modes.try_emplace(kAutocast, Arg::of(Arg::Kind::Dict, {})).first->second.items;
    items.insert(items.end(), {Arg::string(device), Arg::string(dtype)});
  }
}

std::function<bool(const Arg&)> values_of(const Json& row) {
  if (row.value("form", "") == "with") return is_dtype_by_device;
  if (row.contains("one_of")) {
    return [choices = row.at("one_of").get<std::vector<std::string>>()](const Arg& value) {
      const auto kind = value.text.starts_with("torch.") ? Arg::Kind::Name : Arg::Kind::Text;
      return value.is(kind) && std::ranges::count(choices, value.text) > 0;
    };
  }
  if (row.contains("within")) {
    return [range = row.at("within").get<std::pair<int, int>>()](const Arg& value) {
      return value.is(Arg::Kind::Int) && value.integer >= range.first &&
             value.integer <= range.second;
    };
  }
  return [](const Arg& value) { return value.is(Arg::Kind::Bool); };
}

Mode mode_of(const Json& row) {
  Mode mode{.key = row.at("key"),
            .allows = values_of(row),
            .field = row.value("field", ""),
            .without = row.value("without", "")};
  if (row.contains("form"))
    mode.form = row.at("form") == "with" ? Mode::Form::With : Mode::Form::Assign;
  if (mode.field.empty()) return mode;
  const Json& usual = row.at("usual");
  mode.usual = Arg::of(Arg::Kind::Dict, {});
  if (usual.is_string()) mode.usual = Arg::string(usual.get<std::string>());
  if (usual.is_boolean()) mode.usual = Arg::boolean(usual);
  return mode;
}

}  // namespace

std::span<const Mode> all_modes() {
  static const std::vector<Mode> all = [] {
    std::vector<Mode> modes;
    for (const Json& row :
         Json::parse(resource("harness/workers/python/fxreduce_worker/ir/modes.json")))
      modes.push_back(mode_of(row));
    return modes;
  }();
  return all;
}

const Mode* find_mode(std::string_view key) {
  const auto all = all_modes();
  const auto found = std::ranges::find(all, key, &Mode::key);
  return found == all.end() ? nullptr : &*found;
}

std::string Mode::source(const Arg& value) const {
  if (form == Form::Call) return fmt::format("{}({})", key, to_python(value));
  if (form == Form::Assign) return fmt::format("{} = {}", key, to_python(value));
  std::vector<std::string> items;
  for (std::size_t i = 0; i + 1 < value.items.size(); i += 2)
    items.push_back(
        fmt::format("{}({}, torch.{})", key, to_python(value.items[i]), value.items[i + 1].text));
  return join(items, ", ");
}

void set_mode(Modes& modes, const Mode& mode, const Arg& value) {
  modes.erase(std::string(mode.key));
  if (to_python(value) != to_python(mode.usual)) modes.emplace(mode.key, value);
}

void set_autocast(Modes& modes, const std::string& device, const std::string& dtype) {
  auto dtypes = take_autocast(modes);
  dtypes[device] = dtype;
  put_autocast(modes, dtypes);
}

void move_autocast_to_cpu(Modes& modes) {
  auto dtypes = take_autocast(modes);
  if (auto cuda = dtypes.extract("cuda")) dtypes["cpu"] = cuda.mapped();
  put_autocast(modes, dtypes);
}

}  // namespace fxr
