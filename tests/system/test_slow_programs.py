"""Programs that work, but have graph breaks or recompiles."""

import shutil
import subprocess
import sys
import textwrap

import pytest
from patches import apply, check_patch, repro_with_only_torch
from support import ENV, FIXTURES, fxreduce, write

PYTHON, slow = sys.executable, pytest.mark.slow
PATCHING = ("--workaround-budget", 300)


def test_a_healthy_run_lists_what_slows_it(tmp_path):
    shutil.copy(FIXTURES / "hosts/recompiles.py", tmp_path)
    ran = fxreduce("minify", "-o", "out", "--", PYTHON, "recompiles.py", cwd=tmp_path)
    assert (ran.code, ran["outcome"]) == (1, "pass")
    breaks = [one["users_line"] for one in ran["symptoms"] if one["symptom"] == "graph-breaks"]
    assert sorted(line.partition(": ")[2] for line in breaks) == [
        "h = h * h.mean().tolist()",
        "if h.abs().max() > 100:",
    ]
    seconds = [one["seconds"] for one in ran["symptoms"]]
    assert seconds == sorted(seconds, reverse=True)
    for symptom in ("graph-breaks", "recompiles"):
        assert f"fxreduce minify --for {symptom} -o " in ran["summary"]


@slow
def test_a_storm_of_recompiles_is_reduced_and_patched(tmp_path):
    shutil.copy(FIXTURES / "hosts/recompiles.py", tmp_path)
    program = [PYTHON, "recompiles.py"]
    flags = ["--for", "recompiles", "-o", "out", *PATCHING]
    ran = fxreduce("minify", *flags, "--", *program, cwd=tmp_path)
    print(ran["summary"])
    assert ran["verified"] and ran["cause"].endswith("self.calls += 1")
    assert "calls" not in repro_with_only_torch(tmp_path / "out", 20)
    assert ran["after_patch"]["graph_breaks"] == 0 and ran["after_patch"]["compiles"] <= 2
    assert ran["workaround_tests"] == ["snapshot", "program"]
    assert fxreduce("suite", tmp_path / "out")["counts"] == {"XFAIL": 1}
    check_patch(ran, program, tmp_path)


BRANCHING = """
    import torch
    def step(x):
        h = x.sin() * 2
        if h.max() > 100:
            h = {}
        return h.cos().sum()
    compiled = torch.compile(step, backend="aot_eager")
    for _ in range(3):
        compiled(torch.ones(4, 3))
"""


@slow
@pytest.mark.parametrize(
    ("other_branch", "written_with"),
    [("h / 100", "torch.where"), ("h / h.max()", "torch.cond"), ("h.mean(0)", None)],
)
def test_a_rewrite_is_right_for_the_branch_that_was_not_taken(other_branch, written_with, tmp_path):
    write(tmp_path / "app.py", textwrap.dedent(BRANCHING.format(other_branch)))
    flags = ["--for", "graph-breaks", "-o", "out", "--budget", 5, *PATCHING]
    ran = fxreduce("minify", *flags, "--", PYTHON, "app.py", cwd=tmp_path)
    print(ran["summary"])
    assert ran["verified"] and ran["unsupported_code"]
    if written_with is None:
        assert not ran["workaround"] and "if h.max() > 100:" in ran["notes"][-1]
        return
    assert written_with in ran["workaround"]
    apply(ran, tmp_path)
    subprocess.run([PYTHON, "app.py"], cwd=tmp_path, env=ENV, check=True)


@slow
def test_a_program_without_the_symptom_passes(tmp_path):
    write(tmp_path / "app.py", textwrap.dedent(BRANCHING.format("h")))
    ran = fxreduce(
        "minify", "--for", "recompiles", "-o", "out", "--", PYTHON, "app.py", cwd=tmp_path
    )
    assert ran.code == 1 and "It has had no recompile." in ran["notes"]
