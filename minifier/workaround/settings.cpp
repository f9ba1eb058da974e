#include "harness/graph/allow.hpp"
#include "minifier/workaround/changes.hpp"

namespace fxr {

std::vector<Setting> known_settings(bool below_dynamo, bool on_gpu) {
  using enum Setting::Reach;
  const Arg on = Arg::boolean(true);
  const Arg off = Arg::boolean(false);
  const std::string dynamo = "torch._dynamo.config.";
  const std::string inductor = "torch._inductor.config.";
  std::vector<Setting> all{
      {dynamo + "capture_scalar_outputs", on, "`item()` is traced", Narrow},
      {dynamo + "capture_dynamic_output_shape_ops", on, "sizes that depend on data are traced",
       Narrow},
      {dynamo + "specialize_float", on, "each new float argument is compiled anew", Narrow},
      {dynamo + "skip_nnmodule_hook_guards", off, "each call checks the modules' hooks", Narrow},
      {dynamo + "automatic_dynamic_shapes", off, "each new shape is compiled anew"}};
  if (!below_dynamo) return all;
  const std::vector<Setting> below{
      {"torch._functorch.config.enable_autograd_cache", off, "a restart takes longer to compile"},
      {inductor + "fx_graph_cache", off, "a restart takes longer to compile"},
      {inductor + "pattern_matcher", off, "no pattern is rewritten, so attention is not fused"},
      {inductor + "joint_graph_constant_folding", off, "constants are not folded"},
      {inductor + "layout_optimization", off, "convolutions may be slower"},
      {inductor + "inplace_buffers", off, "a little more memory"},
      {inductor + "allow_buffer_reuse", off, "a little more memory"},
      {inductor + "split_reductions", off, "large reductions may be slower"},
      {inductor + "emulate_precision_casts", on, "slightly slower kernels"},
      {inductor + "max_fusion_size", Arg::number(1),
       "fewer ops are fused, so all compiled code is slower", Heavy}};
  all.insert(all.end(), below.begin(), below.end());
  if (on_gpu) {
    all.insert(all.end(), {{inductor + "triton.mix_order_reduction", off,
                            "a reduction over rows is not fused with one over columns", Narrow},
                           {inductor + "triton.persistent_reductions", off,
                            "small reductions may be slower", Narrow},
                           {inductor + "triton.coalesce_tiling_analysis", off,
                            "some kernels are tiled less well", Narrow}});
    return all;
  }
  all.push_back(
      {inductor + "cpp.enable_loop_tail_vec", off, "the ends of loops are not vectorised", Narrow});
  all.push_back({inductor + "cpp.simdlen", Arg::number(1),
                 "no CPU kernel is vectorised, so all are slower", Heavy});
  return all;
}

Amendments change_setting(const Setting& setting, const Locations& locations) {
  const auto statement = setting.key + " = " + to_python(setting.value);
  const auto module = setting.key.substr(0, setting.key.find(".config.")) + ".config";
  Amendments changes =
      opening_with("set " + statement, setting.cost, {"import " + module, statement}, locations);
  if (!locations.in_thread || changes.empty()) return changes;
  // From torch 2.12 on, a setting holds only in the thread that has made it.
  Amendment change = std::exchange(changes, {})[0];
  each_statement(locations.calls, locations,
                 [&](const Place& place, const SourceFile& file, const Syntax& call) {
                   const auto text = file.with_both(file.with_opening({"import " + module}),
                                                    file.with_before(call, {statement}));
                   if (!changes.empty() || !text || !call.scope().is("FunctionDef")) return;
                   change.files = {{place.file, *text}};
                   changes.push_back(change);
                 });
  return changes;
}

Amendments do_without(const Part& part, const Locations& locations) {
  if (part.kind == "pass")
    return change_setting({"torch._inductor.config.disabled_passes", Arg::string(part.name),
                           "that one pass does not run"},
                          locations);
  if (part.kind != "lowering" || !allowed_target("torch.ops." + part.name)) return {};
  // The lowerings are no part of a cache key, so without the tag a wrong kernel would be found
  // again.
  return opening_with(
      "have Inductor call eager's kernel for " + part.name, "that op is not fused with others",
      {"import torch._inductor.lowering",
       "torch._inductor.lowering.make_fallback(torch.ops." + part.name + ", warn=False)",
       "torch.compiler.config.cache_key_tag += " + python_string("without " + part.name)},
      locations);
}

}  // namespace fxr
