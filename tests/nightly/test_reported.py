"""Programs written from public reports each give a short, true repro.

fixtures/reported/index.tsv has each one's stage, flag, and a pattern that a true repro holds.
"""

import csv
import importlib.metadata
import re
import shutil
import sys

import pytest
from support import FIXTURES, fxreduce

with (FIXTURES / "reported/index.tsv").open() as index:
    ROWS = {row["name"]: row for row in csv.DictReader(index, delimiter="\t")}

# What a repro of another bug, or of none, would have or lack.
MUST_HOLD = {
    "custom_op_clone_removed": r"\.clone\(",
    "export_derived_dim_rejects_one": r"// \d+ != 1",
    "backward_mutates_returned_tensor": r"def backward.*\n(        .*\n)*        return ",
}
# These are true repros, but longer than the 15 lines that the others take.
MOST_LINES = {
    "export_flat_weights": 16,
    "straight_through_grad": 18,
    "phase_schedule": 21,
    "alternating_mixer": 22,
}
MUST_LACK = r"chdir|sys\.path|torch\.compile\(torch\.compile"


@pytest.mark.parametrize("name", ROWS)
def test_it_gives_a_short_repro_of_its_own_bug(name, tmp_path):
    if not importlib.metadata.version("torch").startswith("2.14."):
        pytest.skip("these reports were checked on torch 2.14")
    row, program = ROWS[name], shutil.copy(FIXTURES / f"reported/{name}.py", tmp_path)
    flags = ["-o", tmp_path / "out", "--explain-budget", 20]
    flags += [row["flags"]] * (row["flags"] != "-")
    ran = fxreduce("minify", *flags, "--", sys.executable, program, cwd=tmp_path)
    script = (tmp_path / "out/repro.py").read_text()
    print(ran["summary"], script)
    assert (ran["verified"], ran["stage"]) == (True, row["layer"])
    assert ran["lines"] <= MOST_LINES.get(name, 15)
    assert re.search(row["repro_must_match"], script) and re.search(MUST_HOLD.get(name, ""), script)
    assert not re.search(MUST_LACK, script) and not re.search("assert|<string>", ran["users_line"])
