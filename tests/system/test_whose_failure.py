"""Neither the compiler nor the user is blamed for what the other, or the confinement, has done."""

import re
import sys
import textwrap

import pytest
from support import fxreduce, real_bug, write

# https://github.com/pytorch/pytorch/issues/198192
PICK = """\
import torch
def pick(x):
    h = x.sin()
    try:
        row = h.select(0, 9)
    except IndexError:
        row = h.mean(0)
    return row.cos()
"""
CALL = "out = torch.compile(pick, backend='eager')(torch.ones(4, 8))\n"
UNREDUCED = ["--reduce", "false"]


def minify(folder, text, *flags, env=None):
    write(folder / "app.py", text)
    program = [sys.executable, "app.py"]
    return fxreduce("minify", "-o", "out", *flags, "--", *program, cwd=folder, env=env)


def with_the_bug(folder, text, *flags, env=None):
    real_bug("programs/indexerror_not_caught")
    ran = minify(folder, PICK + textwrap.dedent(text), *flags, env=env)
    assert (ran.code, ran["verified"]) == (0, True), ran
    return ran


@pytest.mark.slow
def test_native_code_writes_as_it_does_outside_in_a_folder_called_torch(tmp_path):
    program = f"""
        import os, sqlite3
        from safetensors.torch import load_file, save_file
        os.makedirs("checkpoint")
        save_file({{"w": torch.ones(2)}}, "checkpoint/model.safetensors")
        load_file("checkpoint/model.safetensors")
        __import__("shutil").rmtree("checkpoint")
        with sqlite3.connect("metrics.db") as db:
            db.execute("create table if not exists runs (loss real)")
        {CALL}"""
    if "view" not in fxreduce("doctor", "--python", "/bin/false")["checks"][-1]["found"]:
        pytest.skip("this machine allows no copy-on-write view")
    folder = tmp_path / "torch/project"
    env = {"TORCH_LOGS_OUT": str(tmp_path / "torch.log")}
    ran = with_the_bug(folder, program, "--workaround-budget", 120, env=env)
    assert "app.py:5: row = h.select(0, 9)" in ran["users_line"] and ran["workaround"]
    assert (
        "leaving out" not in ran.stderr and "project" not in (folder / "out/report.md").read_text()
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "rest",
    [
        "import os, safetensors.torch as s\nos.mkdir('c')\ns.save_file({'w': out}, 'c/w')",
        "while True:\n    out = out + 1",
    ],
)
def test_what_follows_the_failing_call_is_beside_the_point(rest, tmp_path):
    ran = with_the_bug(tmp_path, CALL + rest, "--sandbox", "landlock")
    assert ran["stage"] == "Dynamo" and ran["lines"] <= 10


@pytest.mark.slow
def test_a_program_that_cannot_run_confined_gets_a_workaround_from_its_call(tmp_path):
    rest = "import sqlite3\nsqlite3.connect('metrics.db').execute('create table t (a)')\n"
    ran = with_the_bug(tmp_path, CALL + rest, "--sandbox", "landlock", "--workaround-budget", 120)
    assert ran["workaround"] and ran["workaround_tests"] == ["snapshot"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "program",
    [
        """
        def run(rank):
            torch.compile(pick, backend="eager")(torch.ones(4, 8))
        if __name__ == "__main__":
            torch.multiprocessing.spawn(run, nprocs=1)
        """,
        """
        from concurrent.futures import ThreadPoolExecutor
        fast = torch._dynamo.optimize("eager")(pick)
        ThreadPoolExecutor().submit(fast, torch.ones(4, 8)).result()
        """,
        """
        from torch._dynamo.eval_frame import optimize
        optimize("eager")(pick)(torch.ones(4, 8))
        """,
        """
        import torch._dynamo.testing
        torch._dynamo.testing.optimize_assert("eager")(pick)(torch.ones(4, 8))
        """,
        """
        import unittest
        class Test(unittest.TestCase):
            def test_pick(self):
                torch.compile(pick, backend="eager")(torch.ones(4, 8))
        unittest.main()
        """,
        """
        try:
            torch.compile(pick, backend="eager")(torch.ones(4, 8))
        except Exception:
            raise SystemExit(True)
        """,
    ],
    ids=["child", "thread", "optimize", "test helper", "unittest", "exit status"],
)
def test_an_uncompiled_run_compiles_nowhere(program, tmp_path):
    with_the_bug(tmp_path, program, *UNREDUCED)


@pytest.mark.slow
def test_an_error_of_inductors_is_reduced_though_eager_has_another(tmp_path):
    real_bug("bugs/scalar_constant_cumsum")
    program = """
        import torch
        @torch.library.custom_op("app::refuse", mutates_args=())
        def refuse(x: torch.Tensor) -> torch.Tensor:
            raise NotImplementedError("eager has no kernel")
        refuse.register_fake(lambda x: torch.empty_like(x))
        torch.compile(lambda x: refuse(x * x.new_full((), 3.0).cumsum(0)))(torch.arange(4.0))
    """
    ran = minify(tmp_path, textwrap.dedent(program))
    assert (ran["exception"], ran["verified"], ran["stage"]) == ("IndexError", True, "Inductor")
    assert "eager has no kernel" in str(ran["notes"])


OWN_CHECKS = {
    "fails uncompiled too": """
        score = torch.compile(lambda x: x.tanh(), backend="eager")(torch.randn(4))[0]
        # Of the seeds that a process may start with, only the first that fxreduce tries will do.
        assert score > 0.9 and torch.initial_seed() == 0, "the score is too low"
    """,
    "measures compile time": """
        import time
        f, start = torch.compile(lambda x: x.tanh(), backend="eager"), time.perf_counter()
        f(torch.ones(4))
        assert time.perf_counter() - start < 0.02, "the first request took too long"
    """,
    "fallback_random": """
        f, x = lambda x: torch.nn.functional.dropout(x, 0.5) + 1, torch.ones(64)
        torch.manual_seed(0)
        want = f(x)
        torch.manual_seed(0)
        torch.testing.assert_close(torch.compile(f)(x), want)
    """,
}


@pytest.mark.slow
@pytest.mark.parametrize("reason", OWN_CHECKS)
def test_a_check_that_fails_with_no_bug_is_the_programs_own(reason, tmp_path):
    ran = minify(tmp_path, "import torch" + textwrap.dedent(OWN_CHECKS[reason]))
    assert (ran.code, ran["outcome"], ran["stage"]) == (1, "invalid", "")
    assert reason in ran["notes"][0] and not (tmp_path / "out/repro.py").exists()


@pytest.mark.slow
def test_a_rerun_that_reads_what_the_real_run_wrote_blames_nobody(tmp_path):
    """INJECTED FAULT: the program's backend is wrong."""
    program = """
        import pathlib, torch
        state = pathlib.Path("state")
        wrong = torch.compile(lambda x: x.abs(), backend=lambda *_: lambda x: (x + 1,))
        total = wrong(torch.tensor(int(state.read_text()))).item()
        state.write_text(str(total))
        assert total == 0
    """
    write(tmp_path / "state", "0")
    ran = minify(tmp_path, textwrap.dedent(program))
    assert ran.code == 125 and re.search("state, which its real run has changed", ran["message"])
