"""fxreduce from Python, from a notebook and from pytest."""

import json
import shutil
import subprocess
import sys

import fxreduce
import pytest
import torch
from support import ENV, FIXTURES, real_bug, write


def test_a_segfault_in_a_notebook_cell_leaves_the_kernel_alive(tmp_path):
    real_bug("bugs/as_strided_far_past_view", "crash")
    from jupyter_client.manager import start_new_kernel

    cells = [
        """
import torch, fxreduce
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 4)
    def forward(self, x, den):
        h = self.layer(x).relu()
        return h, self.tail(den)
    def tail(self, x):
        tiled = x.repeat(8, 1 << 20)
        return tiled[:, :: 1 << 20].as_strided(tiled.shape, tiled.stride()).sum(1)
""",
        "args = torch.randn(2, 4), torch.ones(1, 1)",
        "result = fxreduce.minify(Model(), args, out='out')\nresult",
        "print(result.verified, result.fields['signal'], result.repro.name, result.report.name)",
    ]
    manager, client = start_new_kernel(cwd=tmp_path)
    shown = []
    try:
        for cell in cells:
            reply = client.execute_interactive(cell, output_hook=shown.append, timeout=900)
            assert reply["content"]["status"] == "ok", reply["content"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    streams = [m["content"] for m in shown if m["msg_type"] == "stream"]
    (page,) = [
        m["content"]["data"]["text/html"] for m in shown if m["msg_type"] == "execute_result"
    ]
    print(page)
    assert "True SIGSEGV repro.py report.md" in "".join(s["text"] for s in streams)
    assert any(s["name"] == "stderr" and "verified" in s["text"] for s in streams)
    assert "as_strided" in page and "Linear" not in (tmp_path / "out/repro.py").read_text()


def test_a_dynamo_bug_in_a_closure_becomes_a_script_that_needs_only_torch(tmp_path):
    real_bug("programs/indexerror_not_caught")
    layer = torch.nn.Linear(4, 4)

    def step(x):
        h = layer(x).tanh()
        try:
            return h.select(0, 9)
        except IndexError:
            return h

    result = fxreduce.minify(lambda x: step(x) + 1, torch.ones(2, 4), out=tmp_path)
    script = result.repro.read_text()
    print(result, script)
    assert result.verified and "except" in script and "call.pt" not in script
    assert "torch.compiler.disable" in result.workaround


def test_a_healthy_call_has_no_repro_and_leaves_nothing(tmp_path):
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Dropout(), torch.nn.BatchNorm1d(4))
    result = fxreduce.minify(model, torch.randn(3, 4), out=tmp_path, backend="aot_eager")
    assert (result.outcome, result.verified, result.repro) == ("pass", False, None)
    assert not list(tmp_path.glob("call-*"))


def test_a_block_is_checked_and_torch_is_as_before_afterwards():
    cube = torch.compile(lambda x: x * x * x, mode="reduce-overhead")
    x, before = torch.ones(4), dict(vars(torch.Tensor))
    cube(x)
    for keep, count in ((torch.detach, 1), (torch.clone, 0)):
        with fxreduce.check() as found:
            kept = keep(cube(x))
            cube(x)
            kept.sum()
        assert found.checked and len(found.findings) == count
        assert all(__file__ in finding.read_at for finding in found.findings)
    with fxreduce.check() as found:
        x.sum()
    assert not found.checked and dict(vars(torch.Tensor)) == before


def pytest_in(folder, *words, env=None):
    command = [sys.executable, "-m", "pytest", "--fxreduce", "out", *words]
    return subprocess.run(
        command, cwd=folder, env=ENV | (env or {}), capture_output=True, text=True
    )


@pytest.mark.parametrize("more", [[], ["-n", "2", "--junitxml", "all.xml"]])
def test_pytest_leaves_one_repro_for_the_test_that_the_compiler_fails(more, tmp_path):
    real_bug("bugs/float_remainder_vector_path")
    shutil.copy(FIXTURES / "programs/phase_tests.py", tmp_path / "test_phase.py")
    done = pytest_in(tmp_path, "test_phase.py", *more)
    (repro,) = (tmp_path / "out").glob("*/repro.py")
    assert done.returncode == 1 and str(repro) in done.stdout
    assert repro.parent.name == "test_phase_inf"
    failures = json.loads((tmp_path / "out/results.json").read_text())["failures"]
    assert [failure["status"] for failure in failures] == ["not the compiler's", "reduced"]
    assert "remainder" in repro.read_text() or "mod(" in repro.read_text()
    assert not more or 'tests="5"' in (tmp_path / "all.xml").read_text()


@pytest.mark.parametrize("words", [["--pyargs", "suite"], ["-c", "ci/pytest.ini", "lib/suite"]])
def test_a_test_is_found_again_whatever_its_id_is_relative_to(words, tmp_path):
    picks = (real_bug("programs/indexerror_not_caught") / "repro.py").read_text()
    write(tmp_path / "lib/suite/__init__.py", "")
    write(tmp_path / "lib/suite/picks.py", picks)
    write(tmp_path / "lib/suite/test_a.py", "def test_a():\n    from . import picks\n")
    write(tmp_path / "ci/pytest.ini", "[pytest]\n")
    (tmp_path / "work").mkdir()
    folder = tmp_path / "work" if "--pyargs" in words else tmp_path
    done = pytest_in(folder, *words, env={"PYTHONPATH": str(tmp_path / "lib")})
    assert f"{folder}/out/test_a/repro.py" in done.stdout


def test_the_plugin_does_not_disturb_pytest_6(tmp_path):
    install = [sys.executable, "-m", "pip", "install", "-q", "--target", tmp_path / "old"]
    subprocess.run([*install, "pytest<7"], check=True)
    write(tmp_path / "test_a.py", "def test_a():\n    pass\n")
    env = ENV | {"PYTHONPATH": str(tmp_path / "old"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    words = [sys.executable, "-m", "pytest", "-p", "fxreduce.pytest_plugin", "test_a.py"]
    printed = subprocess.check_output(words, cwd=tmp_path, env=env, text=True)
    assert "pytest-6" in printed and "1 passed" in printed


def test_a_test_that_kills_pytest_still_gets_its_repro(tmp_path):
    shutil.copy(real_bug("bugs/zerotensor_input_segv") / "bug.py", tmp_path)
    text = "import bug, torch\ndef test_a():\n    torch.compile(bug.fn)(*bug.make_inputs())\n"
    write(tmp_path / "test_a.py", text)
    done = pytest_in(tmp_path)
    assert done.returncode == -11 and str(tmp_path / "out/test_a/repro.py") in done.stdout
