"""Real failures under CUDA graphs, from a program to a short repro."""

import re
import sys

import pytest
from support import CASES, fxreduce


def minified(out, *program):
    ran = fxreduce("minify", "-o", out, "--", sys.executable, *program)
    script = (out / "repro.py").read_text()
    print(ran["subject"], ran["lines"], ran["seconds_to_verified"], ran["seconds"], script)
    assert ran["verified"] and ran["lines"] <= 30
    assert set(re.findall(r"^(?:import|from) (\w+)", script, re.MULTILINE)) == {"torch"}
    return ran, script


@pytest.mark.parametrize(
    ("name", "subject", "needed"),
    [
        ("state_fed_back_segv", "calls", "copy_"),
        ("decode_with_growing_cache", "calls", "graph1"),
        ("eigh_while_recording", "graph", "eigh"),
        ("checkpointed_regions", "source", "checkpoint("),
        ("side_stream_events", "source", "Event"),
    ],
)
def test_a_crash_becomes_a_short_repro(name, subject, needed, tmp_path):
    ran, script = minified(tmp_path, CASES / f"gpu/{name}.py")
    assert ran["subject"] == subject and needed in script


@pytest.mark.parametrize(
    ("program", "remedy"),
    [("sam2", "Fill the cache"), ("lightglue", "Mark a step"), ("hold detach", "Clone")],
    ids=["sam2", "lightglue", "detach"],
)
def test_a_stale_read_comes_with_its_finding_and_remedy(program, remedy, tmp_path):
    ran, _ = minified(tmp_path, CASES / "cudagraph/app.py", *program.split())
    assert ran["subject"] == "calls" and ran["findings"][0]["remedy"].startswith(remedy)


@pytest.mark.parametrize("name", ["copysign_negative_zero", "llama_1b_wrong_sign"])
def test_a_wrong_kernel_is_reduced_to_one_op(name, tmp_path):
    ran, script = minified(tmp_path, CASES / f"gpu/{name}.py")
    assert ran["ops_after"] == 1 and "copysign" in script
