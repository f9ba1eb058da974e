#include <fmt/format.h>

#include <cmath>

#include "harness/formats/repro.hpp"
#include "harness/formats/runnable_json.hpp"
#include "harness/graph/generate.hpp"
#include "harness/graph/validate.hpp"
#include "minifier/engine/journal.hpp"
#include "support.hpp"

namespace fxr {
namespace {

std::string prefixed_lines(const std::string& text,
                           const std::function<std::string(std::size_t)>& prefix) {
  std::string out;
  std::size_t number = 0;
  for (const auto line : lines(text)) out += prefix(++number) + std::string(line) + "\n";
  return out;
}

std::string annotated(const std::string& inputs, const std::string& body) {
  return fmt::format("class G(torch.nn.Module):\n    def forward(self, {}):\n        {}\n", inputs,
                     replace_all(body, "\n", "\n        "));
}

}  // namespace

namespace {

std::string written(const Runnable& runnable, const fs::path& folder, TensorStore& store) {
  const Repro repro = graph_repro(runnable, {}, store);
  make_directory(folder);
  write_repro(repro, folder);
  return repro.script;
}

}  // namespace

TEST_CASE("each format is recognised, with the right counts") {
  Scratch scratch;
  const std::vector<std::tuple<std::string, std::string, std::size_t, std::size_t>> expected{
      {"2.14.1/dynamic_runnable.py", "after-aot", 18, 7},
      {"2.14.1/dynamic_readable.py", "readable", 18, 7},
      {"2.14.1/cond_runnable.py", "after-aot", 9, 2},
      {"2.8.0/cond_runnable.py", "after-aot", 9, 2},
      {"2.14.1/cond_export.pt2", "pt2", 9, 2},
      {"2.14.1/mutation_runnable.py", "after-aot", 12, 4},
      {"2.14.1/dynamic_dynamo_compile_error_minifier_launcher.py", "after-dynamo", 13, 7}};
  for (const auto& [name, format, ops, arguments] : expected) {
    CAPTURE(name);
    const Loaded loaded = scratch.read(dump(name));
    CHECK(loaded.format == format);
    CHECK(loaded.entries[0].runnable.graph.ops() == ops);
    CHECK(loaded.entries[0].runnable.graph.arguments() == arguments);
  }
  CHECK(scratch.read(dump("2.5.1/mlp_train_torch_trace.log")).entries.size() == 2);
  CHECK(scratch.read(repository() / "cases/zero_dim/div.py").format == "legacy");
}

TEST_CASE("unbound symbols take the values of the integers before them") {
  const Graph graph = Scratch().graph(dump("2.5.1/dynamic_runnable.py"));
  CHECK(describe(*graph.inputs[2].tensor) == "f32[3, 5, 8] dynamic=(0, 1)");
  CHECK(describe(*graph.inputs[4].tensor) == "f32[3, 7, 8] dynamic=(0, 1)");
}

TEST_CASE("saved data is found beside a script, and inside an archive without unpickling") {
  Scratch scratch;
  for (const auto* name :
       {"2.14.1/mlp_aot_accuracy_store/minifier_launcher.py", "2.14.1/mlp_export.pt2",
        "2.8.0/dynamic_export.pt2", "2.5.1/constants_export.pt2",
        "2.14.1/mlp_aoti_compile_error_store/minifier_launcher.py"}) {
    CAPTURE(name);
    CHECK(count_guessed(scratch.graph(dump(name))) == 0);
  }
  const Tensor constant =
      scratch.graph(dump("2.5.1/constants_export.pt2")).inputs[0].tensor.value();
  CHECK(to_python(decode_element(constant.type(), TensorStore::gather(constant).data())) ==
        "0.12345679");
}

TEST_CASE("a pasted script gives the same graph as the file") {
  Scratch scratch;
  const auto text = read_file(dump("2.14.1/constants_runnable.py"));
  const auto key = [&](const std::string& variant) {
    return graph_key(scratch.read_text(variant).entries[0].runnable, scratch.store);
  };
  std::string utf16 = "\xFF\xFE";
  for (const char c : text) utf16 += {c, '\0'};
  for (const std::string& variant :
       {"\xEF\xBB\xBF" + replace_all(text, "\n", "\r\n"), replace_all(text, "    ", "\t"), utf16,
        replace_all(text, "torch.ops", "\033[2;34mtorch.ops\033[0m"),
        "It crashes (I don't know why:\n```\nTraceback (\n```\nHere:\n```python\n" + text +
            "\n```\nThanks :)\n",
        "Someone wrote:\n" + prefixed_lines(text, [](std::size_t) { return "> "; }),
        prefixed_lines(text,
                       [](std::size_t n) {
                         return fmt::format("[rank0]:V1225 04:34:{}.392 8775 graph.py:742] [0/0] ",
                                            n);
                       }),
        replace_all(replace_all(text, ".default(", ".default(\n            "), ");  ",
                    ",\n        )\n        ")}) {
    CAPTURE(variant.substr(0, 80));
    CHECK(key(variant) == key(text));
  }
}

TEST_CASE("bad input names the file, the line and the cause") {
  Scratch scratch;
  const auto error = [&](const std::string& text) {
    return error_of([&] { scratch.read_text(text); });
  };
  const auto text = read_file(dump("2.14.1/mutation_runnable.py"));
  CHECK_CONTAINS(error(""), "graph.py:1: the file is empty");
  CHECK_CONTAINS(error(std::string("a\nb\0c", 5)), "graph.py:2: this is binary data");
  CHECK_CONTAINS(error("print('hello')\n"), "graph.py:1: no FX graph here");
  CHECK_CONTAINS(error(annotated(R"(x: "f32[2]")", "y = torch.sin(z)\nreturn (y,)")),
                 R"(graph.py:3: "z" is not defined)");
  CHECK_CONTAINS(error(annotated(R"(x: "f32[99999999, 99999]")", "return (x,)")),
                 "over the limit of 256 GiB");
  CHECK_CONTAINS(error(annotated(R"(x: "f32[2]")", "return " + std::string(5000, '(') + "x" +
                                                       std::string(5000, ')'))),
                 "graph.py:3: an expression is nested over");
  CHECK_CONTAINS(error(read_file(dump("2.14.1/mlp_export.pt2")).substr(0, 3000)), "truncated");
  for (auto end = text.find("class Repro"); end < text.rfind("reader.tensor"); end += 37) {
    CAPTURE(end);
    CHECK_CONTAINS(error(text.substr(0, end)), "graph.py:");
  }
}

TEST_CASE("only tensor computation passes the allow-list") {
  Scratch scratch;
  for (const std::string call :
       {"os.system('true')", "torch.load('f')", "torch.ops.aten.from_file.default('f')",
        "eval('1')", "x.__class__", "torch.ops.load_library('f')", "torch.hub.load('r')",
        "x.apply_(print)", "getattr(x, '__class__')",
        "torch.nn.attention._backend_from_string('__class__')",
        "torch.ops.higher_order.cond(x, torch.load, torch.load, [])",
        "__import__('os').system('true')"}) {
    CAPTURE(call);
    CHECK_CONTAINS(
        error_of([&] {
          scratch.read_text(annotated(R"(x: "f32[2]")", "y = " + call + "\nreturn (y,)"));
        }),
        "graph.py:3: ");
  }
  const Loaded loaded = scratch.read_text(
      "os.environ['LD_PRELOAD'] = 'evil'\nos.environ['TORCHINDUCTOR_MAX_AUTOTUNE'] = "
      "'1'\ntorch._inductor.config.cpp.cxx = ('evil',)\n"
      "torch._inductor.config.post_grad_custom_pre_pass = <function f at "
      "0x7f>\ntorch._inductor.config.cpp.simdlen = 256\nos.system('evil')\n" +
      annotated(R"(x: "f32[2]")", "return (x,)"));
  const Context& context = loaded.entries[0].runnable.context;
  CHECK(context.env == std::map<std::string, std::string>{{"TORCHINDUCTOR_MAX_AUTOTUNE", "1"}});
  CHECK(context.config.size() == 1);
  CHECK(loaded.warnings.size() == 4);
}

TEST_CASE("a written repro reads back as the same program") {
  Scratch scratch;
  for (const auto* name :
       {"2.14.1/mlp_aot_accuracy_store/minifier_launcher.py", "2.14.1/cond_runnable.py",
        "2.14.1/mutation_runnable.py", "2.14.1/dynamic_dynamo_compile_error_minifier_launcher.py",
        "2.5.1/constants_export.pt2", "2.14.1/bf16int64_runnable.py"}) {
    CAPTURE(name);
    const auto folder = scratch.folder.path() / "out";
    const auto script =
        written(scratch.read(dump(name)).entries[0].runnable, folder, scratch.store);
    const Loaded again = scratch.read(folder / "repro.py");
    CHECK(again.warnings.empty());
    CHECK(written(again.entries[0].runnable, folder, scratch.store) == script);
  }
  CHECK_CONTAINS(error_of([&] { scratch.read_text("# fxreduce repro, format 3\n"); }),
                 "newer than this fxreduce");
}

TEST_CASE("a repro keeps torch's switches, and its inputs their dtype under another default") {
  Scratch scratch;
  Runnable runnable = scratch.read(dump("2.14.1/mlp_runnable.py")).entries[0].runnable;
  runnable.context.modes = {{kSetDefaultDtype, Arg::named(Arg::Kind::Name, "torch.float64")},
                            {"torch.set_num_threads", Arg::number(3)},
                            {"torch.backends.cuda.enable_flash_sdp", Arg::boolean(false)}};
  const auto folder = scratch.folder.path() / "out";
  const auto script = written(runnable, folder, scratch.store);
  CHECK(contains(script, "torch.set_num_threads(3)"));
  CHECK(contains(script, "dtype=torch.float32"));
  const Loaded again = scratch.read(folder / "repro.py");
  CHECK(again.warnings.empty());
  CHECK(written(again.entries[0].runnable, folder, scratch.store) == script);

  const Loaded flood = scratch.read_text(replace_all(script, "threads(3)", "threads(99999999)"));
  CHECK(flood.entries[0].runnable.context.modes.size() == 2);
  CHECK_CONTAINS(flood.warnings.at(0), "ignored torch.set_num_threads");
  runnable.context.modes["torch.load"] = Arg::boolean(true);
  CHECK_THROWS_AS(validate(runnable), Malformed);
}

TEST_CASE("every 16-bit float is written so that it reads back exactly") {
  for (const auto* name : {"float16", "bfloat16"}) {
    int wrong = 0;
    for (unsigned bits = 0; bits < 0x10000; bits += 3) {
      const std::string bytes{static_cast<char>(bits & 0xFFU), static_cast<char>(bits >> 8U)};
      const Arg value = decode_element(dtype_named(name), bytes.data());
      std::string again;
      encode_element(dtype_named(name), value, again);
      wrong += again == bytes || std::isnan(value.real) ? 0 : 1;
    }
    CHECK(wrong == 0);
  }
  CHECK(decode_element(dtype_named("float16"), "\x00\x3E").real == 1.5);
}

TEST_CASE("generated integers are valid as indices and divisors") {
  Scratch scratch;
  Graph graph =
      scratch
          .read_text(annotated(R"(w: "f32[7, 2]", i: "i64[3]", d: "i64[3]")",
                               "v = torch.ops.aten.view.default(i, [3, 1])\ne = "
                               "torch.ops.aten.embedding.default(w, v)\n"
                               "q = torch.ops.aten.remainder.Tensor(i, d)\nreturn (e, q)"))
          .entries[0]
          .runnable.graph;
  choose_fills(graph, 0, {});
  CHECK(graph.inputs[1].tensor->storage.fill.low == 0);
  CHECK(graph.inputs[1].tensor->storage.fill.high == 7);
  CHECK(graph.inputs[2].tensor->storage.fill.low == 1);
}

TEST_CASE("generated integers are valid as what a forward pass saved") {
  Scratch scratch;
  Graph graph =
      scratch
          .read_text(annotated(
              R"(x: "f32[1, 1, 2, 2]", offsets: "i8[1, 1, 1, 1]", indices: "i64[1, 1, 1, 1]")",
              "i = torch.ops.prims._low_memory_max_pool_offsets_to_indices.default(offsets, "
              "[3, 3], [2, 2], [2, 2], [1, 1], [1, 1])\n"
              "g = torch.ops.aten.adaptive_max_pool2d_backward.default(x, x, indices)\n"
              "return (i, g)"))
          .entries[0]
          .runnable.graph;
  choose_fills(graph, 0, {});
  // The middle of a window of 3 by 3 is never in the padding.
  CHECK(graph.inputs[1].tensor->storage.fill.low == 4);
  CHECK(graph.inputs[1].tensor->storage.fill.high == 5);
  CHECK(graph.inputs[2].tensor->storage.fill.high <= 4);
}

TEST_CASE("every mode survives a script and a bundle's JSON") {
  Scratch scratch;
  Runnable runnable = scratch.read(dump("2.14.1/mlp_runnable.py")).entries[0].runnable;
  for (const Mode& mode : all_modes()) {
    for (const Arg& value : {Arg::boolean(false), Arg::number(2), Arg::string("high"),
                             Arg::named(Arg::Kind::Name, "torch.float64")}) {
      if (mode.allows(value)) set_mode(runnable.context.modes, mode, value);
    }
  }
  set_autocast(runnable.context.modes, "cpu", "bfloat16");
  REQUIRE(runnable.context.modes.size() == all_modes().size());
  const Json context = encode(runnable).at("context");
  CHECK(context.at("autocast") == Json{{"cpu", "bfloat16"}});
  CHECK(context.at("matmul_precision") == "high");
  CHECK(encode(decode_runnable(encode(runnable))) == encode(runnable));
  const auto script = written(runnable, scratch.folder.path() / "out", scratch.store);
  CHECK(scratch.read_text(script).entries[0].runnable.context.modes.size() == all_modes().size());
}

TEST_CASE("every backend's script is read back as that backend, with only the helpers it calls") {
  Scratch scratch;
  Runnable runnable = scratch.read(dump("2.14.1/mlp_runnable.py")).entries[0].runnable;
  runnable.context.level = Level::Torch;
  for (const Backend& backend : backends()) {
    CAPTURE(backend.name);
    runnable.context.backend = &backend;
    const auto script = written(runnable, scratch.folder.path() / "out", scratch.store);
    CHECK(scratch.read_text(script).entries[0].runnable.context.backend ==
          (backend.compiles ? &backend : &eager_backend()));
    CHECK(contains(script, "def export_package(forward, inputs):") == (backend.name == "aoti"));
    CHECK(!contains_any(script, {"def guard_memory", ": Any", " -> "}));
  }
}

}  // namespace fxr
