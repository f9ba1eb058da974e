"""Programs whose failure no graph shows, and programs that fail by their own fault."""

import re
import subprocess
import sys
import textwrap

import pytest
from support import ENV, FIXTURES, fxreduce, real_bug, write

LIBRARY = {"PYTHONPATH": str(FIXTURES / "programs/site-packages")}
PYTHON = sys.executable


def minify(folder, text, *flags, **options):
    app = write(folder / "app.py", textwrap.dedent(text).lstrip())
    return fxreduce("minify", "-o", folder / "out", *flags, "--", PYTHON, app, **options)


def repro_of(ran, folder, most_lines):
    assert (ran.code, ran["subject"], ran["verified"]) == (0, "source", True), ran
    script = (folder / "out/repro.py").read_text()
    assert ran["lines"] <= most_lines and ran["ops_after"] is None, script
    assert max(map(len, script.splitlines())) <= 120
    return script


@pytest.mark.slow
def test_a_dynamo_bug_in_a_project_of_several_files_becomes_one_file_and_a_case(tmp_path):
    write(
        tmp_path / "pkg/rows.py",
        (real_bug("programs/indexerror_not_caught") / "repro.py")
        .read_text()
        .partition("torch.compile")[0],
    )
    main = """
        import argparse, torch
        from . import rows
        parser = argparse.ArgumentParser()
        parser.add_argument("--rows", type=int)
        torch.compile(rows.pick)(torch.randn(parser.parse_args().rows, 8))
    """
    write(tmp_path / "pkg/train.py", textwrap.dedent(main))
    ran = fxreduce(
        "minify", "-o", "out", "--", PYTHON, "-m", "pkg.train", "--rows", 4, cwd=tmp_path
    )
    script = repro_of(ran, tmp_path, 10)
    assert "except IndexError" in script and ran["stage"] == "Dynamo"
    assert re.findall(r"import (\w+)", script) == ["torch"] and str(tmp_path) not in script
    assert fxreduce("suite", tmp_path / "out")["counts"] == {"XFAIL": 1}


def test_library_code_is_lifted_and_a_slow_start_and_a_checkpoint_are_left_behind(tmp_path):
    program = """
        import time, layers, torch
        model = layers.Model(layers.Config())
        torch.save(model.state_dict(), "weights.pt")
        width = time.sleep(6) or 8
        model.load_state_dict(torch.load("weights.pt"))
        torch.compile(model, fullgraph=True)(torch.randn(2, width), mask=torch.ones(2))
    """
    ran = minify(tmp_path, program, env=LIBRARY, cwd=tmp_path)
    script = repro_of(ran, tmp_path, 10)
    assert re.findall(r"import (\w+)", script) == ["torch"] and "load" not in script
    assert ran["unsupported_code"] and "not a compiler bug" in ran["notes"][0]


@pytest.mark.slow
def test_a_graph_break_that_is_only_logged_is_reduced_from_a_report(tmp_path):
    report = """
        My model is slow.

        ```python
        import torch

        def f(x):
            print("another break")
            y = x.sin()
            if y.sum() > 0:
                y = y + 1
            return y

        torch.compile(f, backend="eager")(torch.ones(3))
        ```
    """
    words = [
        "minify",
        write(tmp_path / "report.txt", textwrap.dedent(report)),
        "-o",
        tmp_path / "out",
    ]
    assert "--allow-code" in fxreduce(*words)["error"]
    ran = fxreduce(*words, "--allow-code", "--match", "Data-dependent branching")
    assert "print" not in repro_of(ran, tmp_path, 10) and ran["unsupported_code"]


@pytest.mark.slow
def test_a_check_of_the_programs_own_is_reduced_without_drifting(tmp_path):
    ran = minify(tmp_path, (real_bug("programs/shuffle_frozen") / "repro.py").read_text())
    assert "shuffle" in repro_of(ran, tmp_path, 14)
    uncompiled = ENV | {"TORCHDYNAMO_DISABLE": "1"}
    assert subprocess.run([PYTHON, tmp_path / "out/repro.py"], env=uncompiled).returncode == 0


@pytest.mark.slow
def test_an_op_that_generated_code_only_calls_is_not_blamed_on_inductor(tmp_path):
    """INJECTED FAULT: the op raises under every backend."""
    program = """
        import torch
        @torch.library.custom_op("app::check", mutates_args=())
        def check(x: torch.Tensor, traced: bool) -> torch.Tensor:
            if traced:
                raise RuntimeError("it was traced")
            return x.clone()
        check.register_fake(lambda x, traced: torch.empty_like(x))
        torch.compile(lambda x: check(x, torch.compiler.is_dynamo_compiling()))(torch.ones(2))
    """
    ran = minify(tmp_path, program, "--reduce", "false")
    assert (ran["subject"], ran["stage"]) == ("source", "Dynamo")


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, 8])
def test_a_program_that_moves_its_kernel_caches_still_builds_kernels(jobs, tmp_path):
    """INJECTED FAULT: a wrong relu. With spare cores its graph is tried during the diagnosis."""
    program = """
        import os, random
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.path.abspath("kernels")
        os.environ["TRITON_CACHE_DIR"] = os.path.abspath("triton")
        import torch._inductor.config
        torch._inductor.config.cpp.inject_relu_bug_TESTING_ONLY = "accuracy"
        scale = random.SystemRandom().random()  # so that each run builds a kernel
        f, x = lambda x: (x * scale).relu(), torch.ones(4)
        torch.testing.assert_close(torch.compile(f)(x), f(x))
    """
    ran = minify(tmp_path, program, "-j", jobs, "--simplify", "false", cwd=tmp_path)
    assert (ran["subject"], ran["ops_after"], ran["verified"]) == ("graph", 1, True)
    assert not [note for note in ran["notes"] if "was not checked" in note]


OWN_ERROR = """
    import sys, torch
    # A comment, so that lines are not those of a copy without it.
    try:
        torch.compile(lambda x: x * x.new_full((), 3.0).cumsum(0))(torch.arange(4.0))
    except Exception:
        print("falling back")
    {}
"""


@pytest.mark.parametrize(
    ("statement", "exception"),
    [
        pytest.param("open('no-such-checkpoint.pt')", "FileNotFoundError", marks=pytest.mark.slow),
        ("torch.compile(lambda x: x @ x, backend='eager')(torch.ones(2, 3))", "RuntimeError"),
    ],
)
def test_a_programs_own_error_is_named_and_a_handled_one_only_listed(
    statement, exception, tmp_path
):
    ran = minify(tmp_path, OWN_ERROR.format(statement))
    assert (ran.code, ran["outcome"], ran["exception"]) == (1, "invalid", exception)
    assert f"app.py:7: {statement}" in ran["notes"][0] and "IndexError" in ran["notes"][1]
    assert not (tmp_path / "out/repro.py").exists()


@pytest.mark.parametrize(
    ("text", "outcome", "said"),
    [
        ("x = 1\ndef (", "invalid", "syntax error.*app.py.*2"),
        ("print(1)", "pass", "never compiles anything"),
        ("import not_installed", "invalid", "ModuleNotFoundError.*app.py:1"),
    ],
)
def test_a_program_that_compiles_nothing_is_told_so(text, outcome, said, tmp_path):
    ran = minify(tmp_path, text)
    assert (ran.code, ran["outcome"]) == (1, outcome) and re.search(said, ran["notes"][0], re.S)
