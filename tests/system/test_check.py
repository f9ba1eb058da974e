import sys

import pytest
from cudagraph_rows import ROWS, assert_row, assert_tree_rules, check_rows, copy_for
from random_scenarios import random_scenario
from support import fxreduce, marked_line, write, write_case


@pytest.mark.slow
def test_programs_get_the_right_answer_lines_and_remedy(tmp_path):
    found = check_rows(tmp_path, ROWS)
    for row, findings in found.items():
        print(row, findings)
        assert_row(tmp_path, row, findings, ROWS[row])

    (sam2,) = found["sam2"]
    assert sam2["count"] == 2 and sam2["remedy"].startswith("Fill the cache first")
    assert [r["advice"].split()[0] for r in sam2["remedies"] if not r["works"]] == ["Mark", "Clone"]
    lightglue = found["lightglue"][0]["remedies"][0]["advice"]
    assert lightglue.startswith("Mark a step")
    assert marked_line(copy_for(tmp_path, "lightglue"), "iteration: lightglue") in lightglue
    assert fxreduce("check", tmp_path / "out/scenario.yaml", "--runtime", "model").code == 1


@pytest.mark.slow
def test_each_rule_of_the_trees_is_followed():
    assert_tree_rules()


def test_a_run_that_checked_nothing_is_no_pass(tmp_path):
    program = write(tmp_path / "app.py", "print('no graphs')")
    ran = fxreduce("check", "--", sys.executable, program)
    assert (ran.code, ran["checked"], ran["program_failed"]) == (125, False, False)
    assert set(ran["invariants"].values()) == {"not run"}
    assert ran["notes"][0].startswith("Nothing was checked")
    case = write_case(tmp_path, "app", program=[program], check=True)
    assert fxreduce("suite", case)["cases"][0]["status"] == "UNSUPPORTED"


@pytest.mark.slow
def test_a_200_step_scenario_minifies_to_a_few(tmp_path):
    scenario = write(tmp_path / "long.yaml", random_scenario(1, count=200))
    ran = fxreduce("minify", scenario, "-o", tmp_path / "out", "--runtime", "model")
    assert ran["steps_before"] >= 200 and ran["steps_after"] <= 5 and ran["verified"]
    assert fxreduce("suite", tmp_path / "out/case.yaml")["cases"][0]["status"] == "XFAIL"


TWO_FINDINGS = """
inputs: {x: [2]}
graphs:
  f: |
    def f(x):
        return x.sin().cos()
steps:
  - {call: f, args: [x], out: [a]}
  - {call: f, args: [x], out: [b]}
  - {read: a}
  - {call: f, args: [x], out: [c]}
  - {alias: c, as: d, how: detach}
  - {call: f, args: [x], out: [e]}
  - {read: d}
"""


def test_a_scenario_honours_match_test_and_resume(tmp_path):
    def minify(*flags):
        scenario = write(tmp_path / "two.yaml", TWO_FINDINGS)
        return fxreduce("minify", scenario, "-o", tmp_path / "out", "--runtime", "model", *flags)

    ran = minify("--match", "kept by detach")
    assert (ran["subject"], ran["steps_after"], ran["verified"]) == ("calls", 4, True)
    assert [finding["kept"] for finding in ran["findings"]] == ["detach"]
    assert minify("--match", "no such finding").code == 1

    test = ["--test", "grep -q 'sin()' repro.py && grep -q detach scenario.yaml"]
    whole = minify(*test)
    assert (whole["steps_after"], whole["ops_after"], whole["verified"]) == (2, 1, True)
    journal = tmp_path / "out/journal.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:4]))
    assert minify(*test, "-j", 1, "--resume")["steps_after"] == 2
    assert minify(*test, "-j", 1, "--resume")["trials"] == 0
