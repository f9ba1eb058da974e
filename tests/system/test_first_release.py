"""What the first release wrote still opens, runs and resumes."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ENV, FIXTURES, by_name, fxreduce


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(FIXTURES / "first_release", tmp_path / "stored")


def test_its_repro_and_bundle_open_and_its_cases_give_what_they_expect(stored):
    assert fxreduce("show", stored / "minified/repro.py")["ops"] == 2
    bundle = fxreduce("show", stored / "minified/bundle")
    assert [graph["after"] for graph in bundle["graphs"]] == ["dynamo", "aot"]
    ran = fxreduce("suite", stored / "minified", stored / "scenario")
    assert ran["counts"] == {"XFAIL": 2}
    assert fxreduce("check", stored / "checked/scenario.yaml", "--runtime", "model")["findings"]
    script = [sys.executable, stored / "minified/repro.py"]
    assert b"IndexError" in subprocess.run(script, env=ENV, capture_output=True).stderr


def test_its_journal_resumes_under_its_config_without_running_the_program(stored):
    (stored / "app.py").write_text("raise SystemExit('not to be run again')")
    env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    flags = ["--config", "config.yaml", "--resume", "--timeout", 200, "-j", 1]
    ran = fxreduce(
        "minify", "-o", "minified", *flags, "--", "python", "app.py", cwd=stored, env=env
    )
    # The first release neither gave its result to torch.compile, nor cleared it for posting.
    assert (ran["ops_after"], ran["verified"], ran["trials"]) == (2, True, 2)
    assert "cumsum" in (stored / "minified/repro.py").read_text()


def test_its_results_serve_as_a_baseline_merge_and_resume(stored):
    log = stored / "suite/results.jsonl"
    header, first, _ = log.read_text().replace("/opt/venv/bin/python", sys.executable).splitlines()
    assert fxreduce("suite", "--merge", "suite", cwd=stored)["counts"] == {"FAIL": 1, "XFAIL": 1}
    log.write_text(f"{header}\n{first}\n")
    ran = fxreduce("suite", "cases", "-o", "suite", "--resume", "--baseline", "suite", cwd=stored)
    assert ran.stderr.count("fxreduce: [") == 1 and ran["counts"] == {"FAIL": 1, "XFAIL": 1}
    kept = json.loads(first)["result"]
    assert by_name(ran)[kept["name"]]["seconds"] == kept["seconds"]
    assert ran["changes"] == {"new": [], "fixed": [], "changed": []}
