import shutil
import sys

import pytest
from cudagraph_rows import assert_tree_rules
from manual import blocks, replay
from support import CASES, FIXTURES, fxreduce, marked_line

PROGRAMS = CASES / "cudagraph/hand_made.py"


def check(*words, values):
    ran = fxreduce("check", "--", sys.executable, PROGRAMS, *words)
    assert not ran["program_failed"] and "Exception ignored" not in ran.stderr, ran.stderr[-3000:]
    assert f"values are {values}" in ran.stderr
    return ran


def lines(finding, *fields):
    return [finding[field] for field in fields]


def marked(program, *markers):
    return [marked_line(PROGRAMS, f"{marker}: {program}") for marker in markers]


@pytest.mark.parametrize(
    "program", ["server", "server compiled", "pipeline", "training", "whole_step"]
)
def test_a_correct_program_has_no_finding(program):
    ran = check(*program.split(), values="right")
    assert (ran.code, ran["findings"]) == (0, [])
    assert ran["invariants"]["captured-memory-alive"] == "held"
    shared = "not run" if program == "whole_step" else "held"
    assert ran["invariants"]["shared-pool-order"] == shared


def test_a_freed_operand_and_a_kept_result_are_both_found():
    freed, stale = check("freed_and_kept", values="wrong")["findings"]
    assert (freed["invariant"], freed["count"]) == ("captured-memory-alive", 3)
    assert lines(freed, "produced_at", "killed_at", "read_at") == marked(
        "freed_and_kept", "made", "freed", "replayed"
    )
    assert (stale["invariant"], stale["kept"]) == ("no-stale-read", "detach")
    assert lines(stale, "produced_at", "kept_at", "killed_at", "read_at") == marked(
        "freed_and_kept", "made", "kept", "replayed", "read"
    )


def test_the_manuals_example_prints_what_it_shows(tmp_path):
    shutil.copy(PROGRAMS, tmp_path)
    replay(blocks("docs/cudagraphs.md", "console")[1], tmp_path)


def test_a_replay_that_overwrites_another_graphs_result_is_found():
    (finding,) = check("pool_order", values="wrong")["findings"]
    assert finding["invariant"] == "shared-pool-order"
    assert lines(finding, "produced_at", "killed_at", "read_at") == marked(
        "pool_order", "made", "replayed", "read"
    )


def test_kernels_that_bypass_the_dispatcher_are_followed():
    path = FIXTURES / "captured_kernels.py"
    ran = fxreduce("check", "--", sys.executable, path)
    assert not ran["program_failed"], ran.stderr[-3000:]
    assert [lines(finding, "invariant", "produced_at") for finding in ran["findings"]] == [
        ["captured-memory-alive", marked_line(path, "triton")],
        ["captured-memory-alive", marked_line(path, "inductor")],
        ["no-stale-read", marked_line(path, "inductor")],
    ]
    assert ran["findings"][2]["read_at"] == marked_line(path, "read")


def test_gradients_that_alias_a_graphed_backward_are_found():
    findings = check("training", "accumulate", values="wrong")["findings"]
    assert findings and all(f["remedy"].startswith("Set gradients to None") for f in findings)


def test_generation_with_a_static_cache_has_no_finding():
    pytest.importorskip("transformers")
    ran = fxreduce("check", "--", sys.executable, CASES / "cudagraph/generate.py")
    assert (ran.code, ran["findings"]) == (0, []), ran.stderr[-3000:]


def test_each_rule_of_the_trees_is_followed():
    assert_tree_rules()
