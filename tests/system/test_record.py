"""FXREDUCE_RECORD, with no wrapper around the program."""

import shutil
import subprocess
import sys
import textwrap

import pytest
from patches import check_patch, repro_with_only_torch
from support import ENV, FIXTURES, contents_of, fxreduce, real_bug, write

PYTHON = sys.executable

TRAINS = """
    import sys, torch
    net = torch.compile(torch.nn.Linear(1024, int(sys.argv[2])), backend="eager")
    for step in range(int(sys.argv[1])):
        net(torch.randn(2, 1024)).sum().backward()
    print("trained")
"""


def recorded(record, *words, cwd=None, launcher=(), **env):
    env = ENV | {"FXREDUCE_RECORD": str(record)} | env
    words = [*launcher, PYTHON, *map(str, words)]
    return subprocess.run(words, cwd=cwd, env=env, capture_output=True, text=True)


def size_of(folder):
    return sum(map(len, contents_of(folder).values()))


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    real_bug("programs/indexerror_not_caught")
    folder = tmp_path_factory.mktemp("crashed")
    shutil.copy(FIXTURES / "hosts/endless.py", folder)
    done = recorded(folder / "record", "endless.py", "dynamo", cwd=folder, API_KEY="hunter2")
    assert done.returncode == 1 and done.stderr.count("fxreduce minify -o out") == 1
    return folder


def test_a_record_is_private_and_a_strangers_is_not_run(crashed, tmp_path):
    record = crashed / "record"
    assert record.stat().st_mode & 0o777 == 0o700
    assert not any(b"hunter2" in content for content in contents_of(record).values())
    ran = fxreduce("minify", "-o", tmp_path / "out", record, env={"XDG_STATE_HOME": str(tmp_path)})
    assert ran.code == 2 and "--allow-code" in ran["error"]


@pytest.mark.slow
def test_a_damaged_record_is_reduced_later_and_without_the_users_files(crashed, tmp_path):
    record = shutil.copytree(crashed / "record", tmp_path / "copy")
    (sound,) = (record / "snapshots").glob("*.json")
    write(record / "snapshots/half.json", sound.read_text()[:99])
    write(record / "graphs/foreign.json", "[1, 2]")
    write(record / "processes/1-1.process", '{"argv": 7}')
    script = (crashed / "endless.py").rename(tmp_path / "endless.py")
    ran = fxreduce("minify", "-o", tmp_path / "out", "--workaround-budget", 120, record)
    shutil.copy(script, crashed)
    assert "half.json" in ran.stderr and "foreign.json" in ran.stderr
    assert ran["verified"] and ran["users_line"].startswith(f"{crashed}/endless.py:")
    assert ran["workaround_tests"] == ["snapshot"]
    repro_with_only_torch(tmp_path / "out")
    check_patch(ran, [PYTHON, "endless.py", "dynamo"], tmp_path)


@pytest.mark.slow
def test_ranks_share_a_record_which_is_reduced_while_they_run(tmp_path):
    real_bug("bugs/scalar_constant_cumsum")
    rank = """
        import os, sys, torch
        size = () if os.environ["RANK"] == "1" else (1,)
        try:
            torch.compile(lambda x: x * x.new_full(size, 3.0).cumsum(0))(torch.ones(4))
        finally:
            print(flush=True)
            sys.stdin.read()
    """
    app = write(tmp_path / "app.py", textwrap.dedent(rank))
    env = ENV | {"FXREDUCE_RECORD": str(tmp_path / "record")}
    ranks = [
        subprocess.Popen([PYTHON, app], env=env | {"RANK": n}, stdin=-1, stdout=-1) for n in "01"
    ]
    for process in ranks:
        process.stdout.readline()
    ran = fxreduce("minify", "-o", tmp_path / "out", tmp_path / "record")
    for process in ranks:
        process.communicate()
    assert (ran["verified"], ran["rank"], ran["exception"]) == (True, 1, "IndexError")


@pytest.mark.slow
def test_a_segfault_is_found_in_a_record(tmp_path):
    case = real_bug("bugs/zerotensor_input_segv", "crash")
    done = recorded(tmp_path / "record", case.parent / "run_bug.py", case / "bug.py")
    ran = fxreduce("minify", "-o", tmp_path / "out", tmp_path / "record")
    assert done.returncode < 0 and (ran["signal"], ran["verified"]) == ("SIGSEGV", True)


@pytest.mark.slow
def test_its_size_does_not_grow_with_the_steps_and_keeps_to_its_limit(tmp_path):
    app = write(tmp_path / "app.py", textwrap.dedent(TRAINS))
    for name, steps, width in (("short", 3, 8), ("long", 300, 8), ("wide", 3, 1024)):
        done = recorded(tmp_path / name, app, steps, width, FXREDUCE_RECORD_LIMIT="2M")
        assert (done.stdout, done.stderr.count("fxreduce")) == ("trained\n", 0)
    assert abs(size_of(tmp_path / "long") - size_of(tmp_path / "short")) < 100
    assert size_of(tmp_path / "wide") < 2 << 20
    ran = fxreduce("minify", "-o", tmp_path / "out", tmp_path / "wide")
    assert (ran.code, ran["outcome"]) == (1, "pass") and "not failed so far" in ran["notes"][0]


@pytest.mark.parametrize("trouble", ["in use", pytest.param("full", marks=pytest.mark.slow)])
def test_recording_says_once_that_it_has_stopped_and_the_host_goes_on(trouble, tmp_path):
    """INJECTED FAULT: a limit on the size of files stands for a full disk."""
    app = write(tmp_path / "app.py", textwrap.dedent(TRAINS))
    if trouble == "full":
        done = recorded(tmp_path / "record", app, 3, 1024, launcher=["prlimit", "--fsize=1000000"])
    else:
        done = recorded(tmp_path, "-c", "import torch; print('trained')")
        assert [path.name for path in tmp_path.iterdir()] == ["app.py"]
    assert (done.returncode, done.stdout, done.stderr.count("fxreduce:")) == (0, "trained\n", 1)


def test_with_the_variable_unset_nothing_else_is_imported():
    script = "import sys, fxreduce_record as r; r.start(); print(*sys.modules)"
    printed = subprocess.check_output([PYTHON, "-c", script], text=True)
    assert [name for name in printed.split() if name.startswith("fxr")] == ["fxreduce_record"]
