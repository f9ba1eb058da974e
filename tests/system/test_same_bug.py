"""A repro is of the program's own bug, and keeps the state of torch that it needs."""

import json
import shutil
import signal
import subprocess
import sys
import textwrap

import pytest
from support import ENV, FIXTURES, command, fxreduce, write

PYTHON = sys.executable
slow = pytest.mark.slow


def minify(folder, text, *flags):
    app = write(folder / "app.py", textwrap.dedent(text))
    return fxreduce("minify", "-o", folder / "out", *flags, "--", PYTHON, app, cwd=folder)


def test_a_graph_keeps_its_options_under_ddp_and_the_switches_around_it(tmp_path):
    program = """
        import torch
        torch.distributed.init_process_group(
            "gloo", rank=0, world_size=1, store=torch.distributed.HashStore()
        )
        torch.backends.cudnn.benchmark = True
        torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
        torch.compiler.config.dynamic_sources = "L['x']"
        class Net(torch.nn.Linear):
            def forward(self, x):
                return super().forward(x).relu()
        model = torch.nn.parallel.DistributedDataParallel(Net(2, 2))
        torch.compile(model, options={"max_fusion_size": 7})(torch.ones(2, 2))
    """
    app = write(tmp_path / "app.py", textwrap.dedent(program))
    env = {"TORCH_COMPILE_UNBACKED_SOURCES": "y"}
    fxreduce("capture", "-o", tmp_path / "out", "--", PYTHON, app, env=env)
    first = min((tmp_path / "out").glob("**/graphs/*.json"))
    context = json.loads(first.read_text())["context"]
    assert {"torch._inductor.config.max_fusion_size", "torch.compiler.config.dynamic_sources"} <= {
        *context["config"]
    }
    assert context["env"].items() >= env.items()
    assert context["switches"].keys() >= {
        "torch.backends.cudnn.benchmark",
        "torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction",
    }


@slow
def test_a_healthy_dump_with_a_higher_order_op_is_no_bug(tmp_path):
    dump = shutil.copy(FIXTURES / "dumps/edited/hints0_runnable.py", tmp_path)
    assert fxreduce("run", dump)["outcome"] in ("pass", "unsupported")


@slow
def test_accuracy_leaves_the_program_alone_and_says_what_it_has_left_out(tmp_path):
    program = """
        import torch
        def noting(x):
            with open("calls.txt", "a") as notes:
                notes.write("x")
            return x + 1
        for function in (noting, lambda x: torch.nn.functional.dropout(x)):
            torch.compile(function, backend="eager")(torch.ones(4))
    """
    ran = minify(tmp_path, program, "--accuracy")
    assert (ran.code, ran["outcome"]) == (1, "pass") and (tmp_path / "calls.txt").read_text() == "x"
    assert "1 whole call gave the same" in ran["summary"]
    assert "no all-clear. Not compared: 1 call, since it draws random numbers" in ran["summary"]


@slow
def test_a_wrong_call_that_a_library_makes_is_lifted_and_checked(tmp_path):
    """INJECTED FAULT: the module counts wrongly while Dynamo traces it."""
    write(tmp_path / "site-packages/runner.py", "def run(model, x):\n    model(x)\n")
    program = f"""
        import sys, torch
        sys.path.append({str(tmp_path / "site-packages")!r})
        import runner
        class Net(torch.nn.Module):
            def forward(self, x):
                self.count += 1 + torch.compiler.is_compiling()
                return x + 1
        net = Net()
        net.count = 0
        runner.run(torch.compile(net, backend="eager"), torch.ones(2))
    """
    ran = minify(tmp_path, program, "--accuracy")
    script = (tmp_path / "out/repro.py").read_text()
    print(script)
    assert (ran["verified"], ran["stage"]) == (True, "Dynamo") and "runner" not in script


@slow
def test_a_compile_that_takes_long_is_named_and_ctrl_c_reduces_it(tmp_path):
    """INJECTED FAULT: the backend never returns."""
    program = """
        import time, torch
        torch.compile(lambda x: x + 1, backend=lambda *_: time.sleep(1000))(torch.ones(2))
    """
    app = write(tmp_path / "app.py", textwrap.dedent(program))
    words = command("minify", "-v", "-o", tmp_path / "out", "--", PYTHON, app)
    with subprocess.Popen(words, env=ENV, stderr=subprocess.PIPE, text=True) as ours:
        assert f"{app}:3" in next(line for line in ours.stderr if "Ctrl-C" in line)
        ours.send_signal(signal.SIGINT)
        assert any("step: failing graph" in line for line in ours.stderr)
        ours.send_signal(signal.SIGINT)
