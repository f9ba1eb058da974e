"""The parts of the Python package that compile nothing."""

import subprocess
import sys

import fxreduce
import pytest
import torch
from fxreduce import _program
from support import ENV, write


def test_it_imports_without_torch():
    script = "import sys, fxreduce, fxreduce.pytest_plugin; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_call_is_written_with_its_state_its_closure_and_its_shared_memory(tmp_path):
    scale, x, aten = 3, torch.arange(4.0), torch.ops.aten

    def model(a, b, *, shift):
        aten.add_(a, shift)
        print(b.tolist(), scale, torch.is_grad_enabled(), torch.is_autocast_enabled("cpu"))
        print(torch._dynamo.config.capture_scalar_outputs)

    with (
        torch.no_grad(),
        torch.autocast("cpu"),
        torch._dynamo.config.patch(capture_scalar_outputs=True),
    ):
        options = {"disable": True}
        call = _program.Call(torch.compile(model), (x, x[2:]), {"shift": 1}, options, tmp_path)
        program = call.write_compiled(backward=True)
    output = subprocess.check_output([sys.executable, program], text=True, env=ENV)
    assert output == "[3.0, 4.0] 3 False True\nTrue\n" and x.tolist() == [0, 1, 2, 3]


def test_what_is_no_option_is_named_and_leaves_nothing(tmp_path):
    with pytest.raises(TypeError, match="fulgraph"):
        fxreduce.minify(lambda x: x, torch.ones(1), out=tmp_path, fulgraph=True)
    assert list(tmp_path.iterdir()) == []


def test_pytest_leaves_ordinary_failures_and_its_exit_code_alone(tmp_path):
    write(tmp_path / "test_a.py", "def test_a():\n    assert 1 == 2\n")
    words = [sys.executable, "-m", "pytest", "--fxreduce", "out"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "= fxreduce =" not in done.stdout and not done.stderr
    assert not (tmp_path / "out").exists()
