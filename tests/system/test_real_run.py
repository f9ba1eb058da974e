"""The user's program runs once, and as it would in a shell."""

import os
import pty
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest
from support import ENV, FIXTURES, command, contents_of, fxreduce, real_bug, write

HOSTS = FIXTURES / "hosts"
PYTHON = sys.executable

# It saves slowly, so a signal that came twice would spoil that. It needs no torch.
SAVES = """
import os, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(3))
try:
    open("training", "w").write(str(os.getpid()))
    time.sleep(100)
finally:
    open("saving", "w").close()
    time.sleep({})
    open("saved", "w").close()
"""


def minify(folder, *program, flags=(), **options):
    return fxreduce("minify", "-o", folder / "out", *flags, "--", *program, cwd=folder, **options)


def started(folder, text, **options):
    write(folder / "app.py", textwrap.dedent(text))
    words = command("minify", "-o", "out", "--", PYTHON, "app.py")
    streams = {"stdout": subprocess.PIPE, "start_new_session": True} | options
    return subprocess.Popen(words, cwd=folder, env=ENV, **streams)


def wait_until(holds):
    deadline = time.monotonic() + 200
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def pid_in(file):
    wait_until(lambda: file.exists() and file.read_text())
    return int(file.read_text())


def is_alive(pid):
    return Path(f"/proc/{pid}/cwd").exists()


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_program_once_and_it_has_time_to_save(send, number, tmp_path):
    with started(tmp_path, SAVES.format(1)) as process:
        pid_in(tmp_path / "training")
        send(process.pid, number)
        assert process.wait(60) == 130
    assert (tmp_path / "saved").exists()


@pytest.mark.parametrize("second", [signal.SIGINT, signal.SIGKILL])
def test_a_second_ctrl_c_or_a_kill_ends_fxreduce_and_the_program(second, tmp_path):
    with started(tmp_path, SAVES.format(100)) as process:
        pid = pid_in(tmp_path / "training")
        process.send_signal(signal.SIGINT)
        wait_until((tmp_path / "saving").exists)
        process.send_signal(second)
        assert process.wait(60) in (130, -signal.SIGKILL)
    wait_until(lambda: not is_alive(pid))
    assert not (tmp_path / "saved").exists()


def test_the_program_has_the_terminal_and_its_ctrl_c(tmp_path):
    asks = "open('answer', 'w').write(input() + open('/dev/tty').readline())\n"
    ours, theirs = pty.openpty()
    name = os.ttyname(theirs)
    take_terminal = {"preexec_fn": lambda: os.close(os.open(name, os.O_RDWR))}
    streams = {"stdin": theirs, "stderr": subprocess.DEVNULL}
    with started(tmp_path, asks + SAVES.format(1), **streams, **take_terminal) as process:
        os.write(ours, b"one\ntwo\n")
        pid_in(tmp_path / "training")
        os.write(ours, b"\x03")
        assert process.wait(60) == 130
    assert (tmp_path / "answer").read_text() == "onetwo\n" and (tmp_path / "saved").exists()


def test_what_the_program_has_detached_outlives_fxreduce(tmp_path):
    program = """
        import subprocess
        copy = "while ! test -e go; do sleep 0.1; done; echo done > {}"
        quiet = dict(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, shell=True)
        subprocess.Popen(copy.format("detached"), start_new_session=True, **quiet)
        subprocess.Popen(copy.format("left"), **quiet)
    """
    assert minify(tmp_path, PYTHON, "-c", textwrap.dedent(program)).code == 1
    write(tmp_path / "go", "")
    wait_until(lambda: (tmp_path / "detached").exists() and (tmp_path / "left").exists())


def test_after_ctrl_c_what_had_failed_is_reduced(tmp_path):
    real_bug("bugs/scalar_constant_cumsum")
    server = """
        import os, time, torch
        try:
            torch.compile(lambda x: x * x.new_full((), 3.0).cumsum(0))(torch.arange(4.0))
        except Exception:
            open("serving", "w").write(str(os.getpid()))
        time.sleep(1000)
    """
    with started(tmp_path, server) as process:
        pid_in(tmp_path / "serving")
        process.send_signal(signal.SIGINT)
        assert process.wait(600) == 0 and b'"verified": true' in process.stdout.read()
    assert "cumsum" in (tmp_path / "out/repro.py").read_text()


@pytest.mark.parametrize("bug", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_trainers_folder_ends_as_after_one_plain_run(bug, tmp_path):
    program = [PYTHON, HOSTS / "rotates_checkpoints.py", *([] if bug else ["--healthy"])]
    for name in ["ckpt/epoch-001.txt", "ckpt/epoch-002.txt", *(f"queue/{n}" for n in range(3))]:
        write(tmp_path / "plain" / name, "good")
    watched = shutil.copytree(tmp_path / "plain", tmp_path / "watched")
    subprocess.run(program, cwd=tmp_path / "plain", env=ENV)
    flags = ["-o", tmp_path / "out", "--workaround-budget", 20, "--verbose"]
    ran = fxreduce("minify", *flags, "--", *program, cwd=watched)
    assert contents_of(watched) == contents_of(tmp_path / "plain")
    assert ran.code == (0 if bug and real_bug("bugs/float_remainder_vector_path") else 1)
    assert ran["steps"][0]["step"] == "run" and ran["steps"][-1]["step"].startswith("report")
    assert all(step["why"] in ran.stderr for step in ran["steps"][1:])


@pytest.mark.slow
def test_a_late_nan_is_found_though_its_checkpoint_is_poisoned(tmp_path):
    real_bug("bugs/float_remainder_vector_path")
    subprocess.run([PYTHON, HOSTS / "resumes.py"], cwd=tmp_path, env=ENV)
    ran = minify(tmp_path, PYTHON, HOSTS / "resumes.py", "resume")
    assert (ran["ops_after"], ran["verified"], ran["step"]) == (1, True, 200 - 151)
    assert "remainder" in ran["signature"] or "mod" in ran["signature"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "statement",
    [
        "f, x = torch.vmap(torch.func.hessian(lambda v: (v.sin() * v).sum())), torch.randn(4, 8)",
        "f, x = lambda t: t.flatten(1).amin(1).float(), torch.full((3, 2, 70), 9).byte()",
    ],
)
def test_comparing_each_call_does_not_disturb_the_program(statement, tmp_path):
    text = f"import torch\n{statement}\ntorch.compile(f)(x)\nf(x)\n"
    ran = minify(tmp_path, PYTHON, "-c", text, flags=["--accuracy", "--reduce", "false"])
    assert ran["steps"][0]["detail"] == "passes" and "Traceback" not in ran.stderr


@pytest.mark.slow
def test_later_runs_get_a_launchers_variables_and_nothing_shows_them(tmp_path):
    real_bug("programs/indexerror_not_caught")
    write(tmp_path / "src/rows.py", (HOSTS / "picks_a_row.py").read_text())
    script = (
        "export MAX_TOKENS=9 API=$(echo hunter)2 PYTHONPATH=src:$PYTHONPATH; $0 -c 'import rows'"
    )
    program = ["sh", "-c", script, PYTHON]
    assert minify(tmp_path, *program, flags=["--budget", 0.01])["verified"]
    ran = minify(tmp_path, *program, flags=["--resume"])
    assert ran["verified"] and ran["lines"] <= 10 and "running your program" not in ran.stderr
    holders = [
        p for p in (tmp_path / "out").rglob("*") if p.is_file() and b"hunter2" in p.read_bytes()
    ]
    assert [p.stat().st_mode & 0o777 for p in holders] == [0o600]
    assert "environ" not in (tmp_path / "out/repro.py").read_text()


@pytest.mark.slow
def test_pytest_and_the_python_api_make_one_real_run_each(tmp_path):
    real_bug("programs/indexerror_not_caught")
    test = """
        import torch
        def pick(x):
            try:
                return x.select(0, 9)
            except IndexError:
                return x
        def test_a():
            open("runs", "a").write("t")
            torch.compile(pick, backend="eager")(torch.ones(2))
    """
    write(tmp_path / "test_a.py", textwrap.dedent(test))
    subprocess.run([PYTHON, "-m", "pytest", "--fxreduce", "out"], cwd=tmp_path, env=ENV)
    model = "lambda x: x + open('runs', 'a').write('c')"
    call = f"fxreduce.minify({model}, torch.ones(1), backend='eager')"
    subprocess.run([PYTHON, "-c", f"import fxreduce, torch; {call}"], cwd=tmp_path, check=True)
    assert (tmp_path / "runs").read_text() == "tc" and (tmp_path / "out/test_a/repro.py").exists()
