from cudagraph_rows import ROWS, assert_row, check_rows, copy_for
from random_scenarios import random_scenario
from support import fxreduce, marked_line, write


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


def test_a_200_step_scenario_minifies_to_a_few(tmp_path):
    scenario = write(tmp_path / "long.yaml", random_scenario(1, count=200))
    ran = fxreduce("minify", scenario, "-o", tmp_path / "out", "--runtime", "model")
    assert ran["steps_before"] >= 200 and ran["steps_after"] <= 5 and ran["verified"]
    assert fxreduce("suite", tmp_path / "out/case.yaml")["cases"][0]["status"] == "XFAIL"
