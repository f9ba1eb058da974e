"""Trainers, ranks and servers: each runs once, and gets a short repro, its line and a patch."""

import json
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from patches import apply, check_patch, repro_with_only_torch
from support import ENV, FIXTURES, FXREDUCE, fxreduce, real_bug, write

PYTHON = sys.executable
TORCHRUN = [Path(PYTHON).with_name("torchrun"), "--standalone", "--nproc-per-node", 2]
SELECT, CUMSUM = "programs/indexerror_not_caught", "bugs/scalar_constant_cumsum"
REMAINDER = "bugs/float_remainder_vector_path"
slow = pytest.mark.slow


@pytest.fixture
def hosts(tmp_path):
    return shutil.copytree(FIXTURES / "hosts", tmp_path / "hosts")


def with_no_flag(folder, *program, env=None):
    words = [FXREDUCE, "minify", "--json", "-o", folder.parent / "out", "--", *program]
    done = subprocess.run([*map(str, words)], cwd=folder, env=ENV | (env or {}), stdout=-1)
    result = json.loads(done.stdout)
    assert result["verified"] and result["safe_to_post"] and not result["kept"], result
    repro_with_only_torch(folder.parent / "out")
    return result


def steps_of(result):
    return [step["step"] for step in result["steps"]]


@pytest.mark.parametrize(
    ("program", "bug", "line", "tests"),
    [
        ([PYTHON, "endless.py", "dynamo"], SELECT, "h.select(1, 31)", "snapshot program"),
        pytest.param([PYTHON, "endless.py"], CUMSUM, "cumsum", "snapshot program", marks=slow),
        pytest.param([PYTHON, "spawned.py"], CUMSUM, "cumsum", "snapshot program", marks=slow),
        pytest.param(
            [PYTHON, "resumes.py"], REMAINDER, "hours % period", "snapshot program", marks=slow
        ),
        pytest.param([*TORCHRUN, "ddp.py"], SELECT, "h.select(1, 31)", "snapshot", marks=slow),
        pytest.param([*TORCHRUN, "fsdp.py"], REMAINDER, "x % self.period", "snapshot", marks=slow),
    ],
    ids=["endless dynamo", "endless inductor", "spawned", "resumes", "ddp", "fsdp"],
)
def test_a_host_is_mended_from_its_one_run(program, bug, line, tests, hosts):
    real_bug(bug)
    result = with_no_flag(hosts, *program)
    assert line in result["users_line"] and result["workaround_tests"] == tests.split()
    assert (result["rank"] in (0, 1)) == (program[0] != PYTHON)
    assert "diagnose" not in steps_of(result) and result["workaround_ops_compiled"] > 0
    check_patch(result, program, hosts)


@slow
def test_a_trainer_with_adapters_and_checkpoints(hosts):
    real_bug(SELECT)
    pytest.importorskip("peft")
    result = with_no_flag(hosts / "trainer", PYTHON, "train.py")
    assert "select(1, NIGHTJAR_ANCHOR_SLOT)" in result["users_line"]
    posted = "".join((hosts / "out" / name).read_text() for name in ("repro.py", "report.md"))
    for word in ("nightjar", "bureau", "applicant", "ranker", "risk", "before you post"):
        assert word not in posted.lower()
    check_patch(result, [PYTHON, "train.py"], hosts / "trainer")


@slow
def test_a_console_script_that_turns_its_error_into_an_exit_status(hosts):
    real_bug(CUMSUM)
    pytest.importorskip("lightning")
    pytest.importorskip("hydra")
    script = f"#!{PYTHON}\nfrom acme_forecast.train import main\nmain()\n"
    write(hosts / "acme-train", script).chmod(0o755)
    program, env = [hosts / "acme-train", "trainer.max_steps=4"], {"PYTHONPATH": "src"}
    result = with_no_flag(hosts / "hydra", *program, env=env)
    assert "demand.py" in result["users_line"] and "cumsum" in result["users_line"]
    check_patch(result, program, hosts / "hydra", env)


@slow
def test_a_server_is_told_of_at_once_and_reduced_after_ctrl_c(hosts):
    real_bug(CUMSUM)
    folder = hosts / "server"

    def statuses():
        printed = subprocess.check_output([PYTHON, "client.py"], cwd=folder, text=True)
        (folder / "port").unlink()
        return [line.split()[0] for line in printed.splitlines()]

    words = [FXREDUCE, "minify", "--json", "-o", hosts / "out", "--", PYTHON, "serve.py"]
    with subprocess.Popen(words, cwd=folder, env=ENV, stdout=-1, stderr=-1, text=True) as ours:
        assert statuses() == ["200", "200", "500", "200"]
        next(line for line in ours.stderr if "a compiled call has failed" in line)
        ours.send_signal(signal.SIGINT)
        result = json.loads(ours.communicate()[0])
    assert result["verified"] and "cumsum" in result["users_line"]
    repro_with_only_torch(hosts / "out")
    apply(result, folder)
    with subprocess.Popen([PYTHON, "serve.py"], cwd=folder, env=ENV) as server:
        try:
            assert statuses() == ["200"] * 4
        finally:
            server.kill()


@slow
def test_a_bug_behind_another_gets_its_own_repro_and_one_patch_mends_both(hosts):
    real_bug(CUMSUM)
    real_bug(REMAINDER)
    result = with_no_flag(hosts, PYTHON, "two_bugs.py")
    assert "cumsum" in repro_with_only_torch(hosts.parent / "out")
    assert "remainder" in repro_with_only_torch(hosts.parent / "out/other/second")
    # Both linear layers, and the two ops between and after them.
    assert (
        result["workaround_ops_compiled"] >= 4 and "self.embed" not in result["workaround_summary"]
    )
    check_patch(result, [PYTHON, "two_bugs.py"], hosts)


PICK = """\
import torch
def pick(x):
    try:
        return x.sin().select(0, 3)
    except IndexError:
        return x.mean(0)
fast = torch.compile(pick, backend="eager")
"""
WAYS_TO_FAIL = {
    "suppressed": """
        torch._dynamo.config.suppress_errors = True
        torch.compile(lambda x: x * x.new_full((), 3.0).cumsum(0))(torch.ones(4))
    """,
    "in a pool": """
        import multiprocessing
        def work(n):
            return fast(torch.ones(n)).item()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            pool.map(work, [2])
    """,
    "after a client's own error": """
        serve = torch.compile(lambda x: pick(x @ torch.ones(2, 2)), backend="eager", dynamic=False)
        for request in (torch.ones(4, 2), torch.ones(4, 3), torch.ones(2, 2)):
            try:
                serve(request)
            except Exception as error:
                print(500, type(error))
    """,
    "after a graph break": """
        import socket, threading
        class Net(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.peer, self.lock = socket.socket(), threading.Lock()
            def forward(self, x):
                h = x.cos()
                print("step")
                return pick(h + 1)
        torch.compile(Net(), backend="eager")(torch.ones(2))
    """,
    "on a DTensor": """
        from torch.distributed.tensor import DeviceMesh, DTensor, Shard
        from torch.testing._internal.distributed.fake_pg import FakeStore
        torch.distributed.init_process_group("fake", rank=0, world_size=2, store=FakeStore())
        x = DTensor.from_local(torch.ones(2, 2), DeviceMesh("cpu", [0, 1]), [Shard(1)])
        torch.compile(lambda x: pick(x.to_local()), backend="eager")(x)
    """,
}


@slow
@pytest.mark.parametrize("way", WAYS_TO_FAIL)
def test_the_call_is_reduced_however_it_has_failed(way, tmp_path):
    real_bug(SELECT)
    real_bug(CUMSUM)
    app = write(tmp_path / "app.py", PICK + textwrap.dedent(WAYS_TO_FAIL[way]))
    ran = fxreduce("minify", "-o", tmp_path / "out", "--", PYTHON, app)
    assert (ran["exception"], ran["verified"]) == ("IndexError", True)
    assert "diagnose" not in steps_of(ran)
    repro_with_only_torch(tmp_path / "out")


@slow
def test_the_calls_that_compiled_it_before_are_made_again(tmp_path):
    """INJECTED FAULT: the backend refuses symbolic sizes, which only a second shape brings."""
    program = """
        import sys, torch
        def backend(graph, inputs):
            assert all(map(torch.is_tensor, inputs))
            return graph.forward
        fast = torch.compile(lambda x: x + 1, backend=backend)
        for size in (4, 4, 5):
            try:
                fast(torch.ones(size))
            except Exception:
                sys.exit(3)
    """
    app = write(tmp_path / "app.py", textwrap.dedent(program))
    ran = fxreduce("minify", "-o", tmp_path / "out", "--", PYTHON, app)
    assert (ran["exception"], ran["verified"]) == ("AssertionError", True)
    assert "snapshot source" in steps_of(ran) and "exit" not in repro_with_only_torch(
        tmp_path / "out"
    )


@slow
def test_an_error_that_a_test_expects_is_only_listed(tmp_path):
    real_bug(SELECT)
    test = "import pytest\ndef test_a():\n  with pytest.raises(Exception): fast(torch.ones(2))"
    write(tmp_path / "test_a.py", PICK + test)
    ran = fxreduce("minify", "-o", "out", "--", PYTHON, "-m", "pytest", cwd=tmp_path)
    assert (ran.code, ran["outcome"]) == (1, "pass") and "IndexError" in ran["notes"][-1]


@slow
def test_the_interpreter_is_that_of_the_process_that_failed(hosts, tmp_path):
    real_bug(SELECT)
    (tmp_path / "bin").mkdir()
    alone = shutil.copy(FXREDUCE, tmp_path / "bin")
    # The Python beside the executable is the one that it would take, and has no torch.
    write(tmp_path / "bin/python", f'#!/bin/sh\nexec {PYTHON} -S "$@"\n').chmod(0o755)
    launcher = ["sh", "-c", f"{PYTHON} endless.py dynamo"]
    words = [alone, "minify", "--json", "-o", "out", "--workaround-budget=0", "--", *launcher]
    assert json.loads(subprocess.run(words, cwd=hosts, env=ENV, stdout=-1).stdout)["verified"]
