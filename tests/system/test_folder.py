"""The output folder never costs a user a file, and never mixes two runs."""

import os
import shutil
import subprocess
import sys
import time

import pytest
from support import (
    CASES,
    ENV,
    FIXTURES,
    FXREDUCE,
    command,
    contents_of,
    fxreduce,
    write,
    write_case,
)

SAM2 = CASES / "cudagraph/scenarios/sam2.yaml"
FIXED = CASES / "cudagraph/scenarios/sam2_fixed.yaml"
MODEL = ["--runtime", "model"]
RUNS = "open('ran', 'w')\n"


@pytest.fixture
def earlier(tmp_path):
    return shutil.copytree(FIXTURES / "first_release/minified", tmp_path / "out")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("repro.py", ["minify", "-o", ".", "--", sys.executable, "repro.py"]),
        ("report.md", ["minify", "-o", ".", "--", sys.executable, "app.py"]),
        ("case.yaml", ["minify", "-o", ".", SAM2]),
        ("scenario.yaml", ["minify", "-o", ".", SAM2]),
        ("journal.jsonl", ["minify", "-o", ".", SAM2, "--resume"]),
        ("bundle/graphs", ["minify", "-o", ".", "--", sys.executable, "app.py"]),
        ("bundle.json", ["capture", "-o", ".", "--", sys.executable, "app.py"]),
        ("index.html", ["suite", "-o", ".", "."]),
        ("results.json", ["suite", "-o", ".", "."]),
        ("report.md", ["check", "-o", ".", "--", sys.executable, "app.py"]),
        ("scenario.yaml", ["check", "-o", ".", "--", sys.executable, "app.py"]),
    ],
)
def test_a_users_file_is_refused_by_name_before_any_work(name, words, tmp_path):
    write(tmp_path / name, RUNS)
    write_case(tmp_path, "app", program=write(tmp_path / "app.py", RUNS))
    before = contents_of(tmp_path)
    ran = fxreduce(*words, cwd=tmp_path)
    assert ran.code == 2 and name in ran["error"]
    assert contents_of(tmp_path) == before


def test_an_input_is_not_overwritten_even_if_it_is_ours(earlier):
    before = contents_of(earlier)
    for words in (["repro.py"], ["--", sys.executable, "-m", "repro"]):
        ran = fxreduce("minify", "-o", ".", *words, cwd=earlier)
        assert ran.code == 2 and "repro.py: is an input" in ran["error"]
    assert contents_of(earlier) == before


def test_a_second_run_on_one_folder_is_refused(tmp_path):
    waits = (
        "import os, time\nopen('started', 'w')\nwhile not os.path.exists('go'): time.sleep(0.02)"
    )
    write_case(tmp_path, "waits", program=write(tmp_path / "waits.py", waits))
    out = ["-o", tmp_path / "out"]
    first = subprocess.Popen(command("suite", tmp_path, *out), env=ENV, stdout=subprocess.DEVNULL)
    while not (tmp_path / "started").exists():
        assert first.poll() is None
        time.sleep(0.05)
    others = [fxreduce("suite", tmp_path, *out), fxreduce("minify", SAM2, *out)]
    (tmp_path / "go").touch()
    assert all(ran.code == 2 and "another fxreduce" in ran["error"] for ran in others)
    assert first.wait() == 0


@pytest.mark.parametrize(
    "words",
    [
        ["minify", "--", "pyhton", "app.py"],
        ["minify", "--", sys.executable, "no-such-app.py"],
        ["minify", "no-such-graph.py"],
        ["minify", SAM2, "--match", "("],
        ["check", "--", sys.executable, "no-such-app.py"],
    ],
)
def test_a_mistyped_command_leaves_an_earlier_result_whole(words, earlier):
    before = contents_of(earlier)
    assert fxreduce(words[0], "-o", earlier, *words[1:]).code in (1, 2)
    assert contents_of(earlier) == before


def test_a_mistyped_capture_leaves_an_earlier_bundle_whole(earlier):
    before = contents_of(earlier)
    ran = fxreduce("capture", "-o", earlier / "bundle", "--", sys.executable, "no-such-app.py")
    assert "earlier run" in ran["warnings"][0] and contents_of(earlier) == before


@pytest.mark.parametrize("words", [[FIXED, *MODEL], ["--", sys.executable, "-c", "pass"]])
def test_a_run_that_finds_nothing_sets_the_earlier_result_aside(words, earlier):
    before = contents_of(earlier)
    for _ in range(2):
        assert fxreduce("minify", "-o", earlier, *words).code == 1
        assert not any((earlier / name).exists() for name in ("repro.py", "report.md", "case.yaml"))
        assert contents_of(earlier / "earlier-result").items() >= before.items()
    assert fxreduce("suite", earlier).code == 2


def test_a_new_result_leaves_nothing_of_the_old_but_the_users_files(earlier):
    write(earlier / "other/notes.txt", "mine")
    assert fxreduce("minify", SAM2, "-o", earlier, *MODEL, "--test", "true").code == 0
    assert {name for name in contents_of(earlier) if not name.startswith(".")} == {
        *("repro.py", "report.md", "case.yaml", "scenario.yaml", "journal.jsonl", "other/notes.txt")
    }


@pytest.mark.parametrize("words", [["check", SAM2, *MODEL], ["check", FIXED, *MODEL], ["--help"]])
def test_output_that_cannot_be_written_is_an_error(words):
    if not os.path.exists("/dev/full"):
        pytest.skip("there is no /dev/full")
    with open("/dev/full", "w") as full:
        done = subprocess.run([FXREDUCE, *words], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 125 and "standard output cannot be written" in done.stderr
