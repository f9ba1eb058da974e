"""Whose failure it is: the machine's, the compiler's or the graph's."""

import json
import shutil
import subprocess
import sys

import pytest
from support import ENV, command, fxreduce, graph_text, write

PROGRAM = "import torch\ntorch.compile(lambda x: (x * {}).sin())(torch.ones(4))\n"
# Injected faults of the toolchain. They spare the probes that Inductor and fxreduce start with.
COMPILERS = {
    "Killed signal": "echo 'g++: fatal error: Killed signal terminated program cc1plus'; exit 1",
    "header.h: No such file": 'exec g++ -include no/such/header.h "$@"',
    "even an empty kernel": 'exec g++ -Dkernel=@ "$@"',
}


@pytest.mark.parametrize("cause", COMPILERS)
def test_an_injected_fault_of_the_toolchain_is_exit_125(cause, tmp_path):
    script = f"""#!/bin/sh
for word; do
  case $word in *.cpp) grep -q ' kernel(' "$word" && {{ {COMPILERS[cause]}; }};; esac
done
exec g++ "$@"
"""
    write(tmp_path / "g++", script).chmod(0o755)
    env = {"CXX": str(tmp_path / "g++")}
    graph = write(tmp_path / "g.py", graph_text('x: "f32[4]"', "return (x.sin(),)"))
    ran = fxreduce("run", graph, env=env)
    assert ran.code == 125 and cause in json.dumps(ran.json)
    # Only the program knows of this compiler.
    own = f"import os\nos.environ['CXX'] = {env['CXX']!r}\n" + PROGRAM.format(3)
    ran = fxreduce(
        "minify", "-o", tmp_path / "out", "--", sys.executable, write(tmp_path / "a.py", own)
    )
    assert ran.code == 125 and cause in ran["message"]
    assert not (tmp_path / "out/repro.py").exists()


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
@pytest.mark.parametrize(
    ("mount", "cause"),
    [(["--ro-bind", "CACHE"], "Read-only"), (["--size", "4096", "--tmpfs"], "No space left")],
)
def test_a_cache_that_cannot_be_written_is_exit_125(mount, cause, tmp_path):
    cache = tmp_path / "cache"
    env = ENV | {"TORCHINDUCTOR_CACHE_DIR": str(cache)}
    subprocess.run([sys.executable, "-c", PROGRAM.format(2)], env=env, check=True)
    graph = write(tmp_path / "g.py", graph_text('x: "f32[4]"', "return (x.cos(),)"))
    program = ["-o", tmp_path / "out", "--", sys.executable, "-c", PROGRAM.format(3)]
    inside = [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        *[cache if w == "CACHE" else w for w in mount],
        cache,
    ]
    for words in (command("run", graph), command("minify", *program)):
        done = subprocess.run(inside + words, env=env, capture_output=True, text=True)
        assert done.returncode == 125 and cause in done.stdout, done.stderr


@pytest.mark.parametrize(
    ("inputs", "body", "signature"),
    [
        ('x: "f32[4]"', "a = x.cos()\nb = x * 1\nreturn (a, b)", "mismatch: aliasing"),
        (
            'c: "f32[20, 1]", a: "f32[1, 1]", b: "f32[1, 1]"',
            "d = a.sin()\ne = torch.addmm(c, d, b)\nreturn (e.cos(),)",
            "mismatch: no error [addmm]",
        ),
    ],
)
def test_a_new_alias_and_a_lost_error_are_mismatches(inputs, body, signature, tmp_path):
    graph = write(tmp_path / "g.py", graph_text(inputs, body))
    ran = fxreduce("minify", graph, "-o", tmp_path / "out")
    assert ran["signature"].startswith(signature) and ran["verified"]
    assert ran["ops_after"] == 1 and ran["lines"] <= 15
    repro = tmp_path / "out/repro.py"
    again = fxreduce("run", repro)
    assert again["signature"] == ran["signature"] and "warning" not in again.stderr
    subprocess.run([sys.executable, repro], env=ENV | {"TORCHDYNAMO_DISABLE": "1"}, check=True)


def test_an_error_that_only_made_up_values_cause_is_not_owed(tmp_path):
    body = "y = torch.linalg.cholesky(x)\nreturn (x.sin(),)"
    graph = write(tmp_path / "g.py", graph_text('x: "f32[8, 8]"', body))
    assert fxreduce("run", graph)["outcome"] == "invalid"


def test_an_aten_graph_is_compiled_with_its_programs_strides_and_static_inputs(tmp_path):
    """The fault is injected. It strikes only where Inductor is told both."""
    fault = """from torch._inductor import compile_fx
original = compile_fx.fx_codegen_and_compile
def checked(gm, *args, **options):
    output = list(gm.graph.nodes)[-1]
    if options["static_input_idxs"] and output.meta.get("user_visible_output_idxs"):
        raise KeyError("injected")
    return original(gm, *args, **options)
compile_fx.fx_codegen_and_compile = checked
"""
    text = "import torch, fault\ntorch.compile(torch.nn.PReLU())(torch.ones(4))\n"
    flags = [
        "--after",
        "aot",
        "--import",
        write(tmp_path / "fault.py", fault),
        "-o",
        tmp_path / "o",
    ]
    ran = fxreduce("minify", *flags, "--", sys.executable, write(tmp_path / "app.py", text))
    assert (ran["subject"], ran["exception"], ran["verified"]) == ("graph", "KeyError", True)
    assert "visible=[0], static_input_idxs=[" in (tmp_path / "o/repro.py").read_text()
    assert fxreduce("run", tmp_path / "o/repro.py", *flags[2:4])["exception"] == "KeyError"


def test_a_graph_with_a_slice_of_modules_is_kept(tmp_path):
    """The fault is injected."""
    text = """import torch._inductor.config
layers = torch.nn.ModuleList([torch.nn.Tanh(), torch.nn.ReLU(), torch.nn.Tanh()])
def f(x):
    for layer in layers[:2]:
        x = layer(x)
    return x
torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "compile_error"
torch.compile(f)(torch.ones(4))
"""
    flags = ["--after", "dynamo", "-o", tmp_path / "out"]
    ran = fxreduce("minify", *flags, "--", sys.executable, write(tmp_path / "app.py", text))
    assert (ran["subject"], ran["ops_after"], ran["verified"]) == ("graph", 1, True)


def test_an_injected_loss_of_a_hooks_target_is_a_warning(tmp_path):
    loss = "import torch._inductor.compile_fx as module\ndel module.cudagraphify\n"
    env = {"PYTHONPATH": str(write(tmp_path / "sitecustomize.py", loss).parent)}
    ran = fxreduce("doctor", env=env)
    (hooks,) = [check for check in ran["checks"] if check["name"] == "hooks"]
    assert hooks["status"] == "warning" and "compile_fx.cudagraphify" in hooks["found"]
    assert "lacks torch._inductor.compile_fx.cudagraphify" in ran.stderr


def test_a_test_command_that_cannot_run_shows_why(tmp_path):
    graph = write(tmp_path / "g.py", graph_text('x: "f32[4]"', "return (x.sin(),)"))
    ran = fxreduce("minify", graph, "-o", tmp_path / "out", "--test", "no-such-program")
    assert ran.code == 1 and "no-such-program: not found" in " ".join(ran["notes"])


def test_an_error_from_the_cpp_compiler_leads_straight_to_its_kernel(tmp_path):
    """The fault is injected."""
    layers = [
        f"y{at} = torch.mm(x{at}, x0)\nx{at + 1} = y{at}.{'relu' if at == 27 else 'tanh'}()"
        for at in range(40)
    ]
    graph = write(
        tmp_path / "g.py", graph_text('x0: "f32[4, 4]"', "\n".join([*layers, "return (x40,)"]))
    )
    fault = 'torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "compile_error"\n'
    write(graph, "import torch\n" + fault + graph.read_text())
    ran = fxreduce("minify", graph, "-o", tmp_path / "out")
    assert (ran["ops_after"], ran["verified"]) == (1, True)
    assert "fxreduce: 1 op (blamed ops)" in ran.stderr
