import collections
import sys

import pytest
from cudagraph_rows import ROWS, assert_row, check_rows
from random_scenarios import random_scenario
from support import CASES, fxreduce, unexpected, write, write_case

SCENARIOS = CASES / "cudagraph/scenarios"


def test_every_gpu_case_gives_what_it_expects():
    ran = fxreduce("suite", CASES, "--tag", "gpu", "--require", "gpu", "--remedies", "false")
    print(ran["counts"])
    assert unexpected(ran) == []


def test_the_model_misses_nothing_in_random_scenarios(tmp_path):
    for seed in range(200):
        write(tmp_path / f"{seed}.yaml", random_scenario(seed))
        write_case(tmp_path, f"seed{seed}", scenario=f"{seed}.yaml")
    ran = fxreduce("suite", tmp_path, "--runtime", "trees", "--remedies", "false", "--retries", 0)
    assert [case for case in ran["cases"] if case["outcome"] not in ("pass", "breach")] == []
    total = sum(
        (collections.Counter(case["agreement"]) for case in ran["cases"]), collections.Counter()
    )
    print(dict(total), collections.Counter(case["signature"] for case in ran["cases"]))
    missed = [
        c["name"]
        for c in ran["cases"]
        if {"safe, raised", "safe, overwritten"} & set(c["agreement"])
    ]
    assert missed == []
    assert total["stale, raised"] and total["stale, overwritten"] and total["safe, intact"]


@pytest.mark.parametrize(
    "name, cure", [("sam2", "Fill the cache"), ("lightglue", "Mark a step at")]
)
def test_remedies_hold_on_the_real_runtime(name, cure):
    ran = fxreduce("check", SCENARIOS / f"{name}.yaml")
    assert ran["runtime"] == "trees"
    assert ran["findings"][0]["remedy"].startswith(cure)


def test_programs_are_checked_on_the_gpu(tmp_path):
    rows = ROWS | {"hold cupy 3": "DLPack"}
    for row, findings in check_rows(tmp_path, rows).items():
        assert_row(tmp_path, row, findings, rows[row])


def test_a_silent_overwrite_minifies_to_a_script_that_fails(tmp_path):
    spare = "  - {call: cube, args: [x], out: [spare]}\n  - {read: spare}\n"
    padded = write(tmp_path / "padded.yaml", (SCENARIOS / "slice_warm.yaml").read_text() + spare)
    ran = fxreduce("minify", padded, "-o", tmp_path, "--remedies", "false")
    assert "no-silent-overwrite" in ran["signature"]
    assert ran["steps_after"] <= ran["steps_before"] - 2 and ran["verified"]
    assert fxreduce("check", "--", sys.executable, tmp_path / "repro.py")["findings"]
