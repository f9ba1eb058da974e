"""The manual's examples do what it says."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ENV, FXREDUCE, ROOT, real_bug, write


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


@pytest.mark.parametrize("page", ["README.md", "docs/walkthrough.md"])
def test_the_commands_lead_from_a_failing_program_to_a_patched_one(page, tmp_path):
    """What follows a command in the manual must be in its output. `...` stands for any text."""
    real_bug("bugs/float_remainder_vector_path")
    shutil.copy(ROOT / "examples/train.py", tmp_path)
    env = ENV | {"PATH": f"{Path(FXREDUCE).parent}:{Path(sys.executable).parent}:{ENV['PATH']}"}
    # The repro's sizes depend on the width of a vector.
    env["ATEN_CPU_CAPABILITY"] = "avx2"
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(page, "console")), re.M)
    printed = {}
    for command, shown in steps:
        done = subprocess.run(
            command, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True
        )
        printed[command] = done.stdout + done.stderr
        for line in shown.splitlines():
            pattern = ".*".join(map(re.escape, line.strip().split("...")))
            assert re.search(pattern, printed[command]), (command, line, printed[command])
    assert len(steps) >= 4 and "trained" in printed["python train.py"]


@pytest.mark.parametrize("number", range(len(blocks("docs/python.md", "python"))))
def test_each_example_in_python_runs(number, tmp_path):
    script = write(tmp_path / "example.py", blocks("docs/python.md", "python")[number])
    subprocess.run([sys.executable, script], cwd=tmp_path, env=ENV, check=True)
