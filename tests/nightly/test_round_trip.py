"""Every dump that torch writes of a healthy program must pass. If one fails, either we misread it,
or it is a bug of the compiler, which belongs in cases/.

FXREDUCE_TEST_PYTHONS names further interpreters to do this with, separated as in PATH. Each needs
requirements-nightly.txt.
"""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from support import ENV, command

PYTHONS = [sys.executable, *filter(None, os.environ.get("FXREDUCE_TEST_PYTHONS", "").split(":"))]
LEAST_COVERED = {"ops": 300, "programs": 18, "models": 10}


@pytest.mark.parametrize("python", PYTHONS)
def test_the_dumps_of_healthy_programs_pass(tmp_path, python):
    dumper = Path(__file__).with_name("healthy_dumps.py")
    for kind, least in LEAST_COVERED.items():
        subprocess.run([python, dumper, tmp_path / kind, kind], check=True, env=ENV)
        covered = json.loads((tmp_path / kind / "covered.json").read_text())
        print(kind, len(covered))
        assert len(covered) >= least

    suite = command("suite", tmp_path, "--python", python, "--retries", "0", "-j", "1")
    cases = json.loads(subprocess.run(suite, stdout=subprocess.PIPE, env=ENV).stdout)["cases"]
    statuses = Counter(case["status"] for case in cases)
    print(
        statuses, *(f"{c['name']}: {c['reason']}" for c in cases if c["status"] != "PASS"), sep="\n"
    )
    assert set(statuses) <= {"PASS", "UNSUPPORTED"}
    assert statuses["UNSUPPORTED"] * 50 <= len(cases)
