#include "harness/graph/modes.hpp"

#include <fmt/format.h>

#include "harness/base/text.hpp"
#include "harness/graph/allow.hpp"
#include "harness/graph/dtype.hpp"

namespace fxr {
namespace {

bool is_truth(const Arg& value) { return value.is(Arg::Kind::Bool); }

template <std::int64_t Least, std::int64_t Most>
bool is_within(const Arg& value) {
  return value.is(Arg::Kind::Int) && value.integer >= Least && value.integer <= Most;
}

bool is_precision(const Arg& value) {
  return value.is(Arg::Kind::Text) && one_of(value.text, {"highest", "high", "medium"});
}

bool is_float_dtype(const Arg& value) {
  return value.is(Arg::Kind::Name) &&
         one_of(value.text, {"torch.float16", "torch.bfloat16", "torch.float32", "torch.float64"});
}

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

}  // namespace

std::span<const Mode> all_modes() {
  using Form = Mode::Form;
  static const std::vector<Mode> all{
      {"torch.set_float32_matmul_precision", is_precision, Form::Call, "matmul_precision",
       Arg::string("highest"), "without TF32"},
      {"torch.backends.cudnn.allow_tf32", is_truth, Form::Assign, "cudnn_tf32", Arg::boolean(true),
       "with TF32 in cuDNN"},
      {kAutocast, is_dtype_by_device, Form::With, "autocast", Arg::of(Arg::Kind::Dict, {}),
       "without autocast"},
      {"torch._C._set_cudnn_enabled", is_truth},
      {"torch._C._set_mkldnn_enabled", is_truth},
      {"torch.backends.cuda.enable_cudnn_sdp", is_truth},
      {"torch.backends.cuda.enable_flash_sdp", is_truth},
      {"torch.backends.cuda.enable_math_sdp", is_truth},
      {"torch.backends.cuda.enable_mem_efficient_sdp", is_truth},
      {kSetDefaultDtype, is_float_dtype},
      {"torch.set_deterministic_debug_mode", is_within<0, 2>},
      {"torch.set_num_threads", is_within<1, 1024>},
  };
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
