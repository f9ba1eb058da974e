"""A program is followed however it is started, and left as it is. These import no torch."""

import json
import sys

import pytest
from support import fxreduce, write

RAISES = "raise KeyError('\N{FIRE} ' + b'\\xff'.decode(errors='surrogateescape'))\n"
CALL = "import os, subprocess, sys\ncommand = [sys.executable, 'app.py']\n"


def minify(folder, *command, env=None):
    return fxreduce("minify", "-o", folder / "out", "--", *command, cwd=folder, env=env)


@pytest.mark.parametrize(
    "command",
    [
        ["env", "A=1", "PYTHONPATH=src", sys.executable, "app.py"],
        ["sh", "-c", f"PYTHONPATH=src:$PYTHONPATH {sys.executable} app.py"],
        [sys.executable, "-c", CALL + "subprocess.check_call(command, env={'PYTHONPATH': 'src'})"],
        [sys.executable, "-c", CALL + "os.execve(command[0], command, {'PYTHONPATH': 'src'})"],
    ],
)
def test_a_launcher_may_set_pythonpath_and_an_error_may_hold_any_text(command, tmp_path):
    write(tmp_path / "src/theirs.py", RAISES.replace("KeyError", "ValueError"))
    write(tmp_path / "app.py", "import theirs\n")
    ran = minify(tmp_path, *command)
    assert (ran.code, ran["outcome"], ran["exception"]) == (1, "invalid", "ValueError")
    assert "\N{FIRE}" in ran["message"]


@pytest.mark.parametrize("start", ["PYTHONPATH=src {} app.py", "{} -I app.py"])
@pytest.mark.parametrize("text", [RAISES, ""])
def test_a_program_that_cannot_be_followed_is_not_judged(start, text, tmp_path):
    write(tmp_path / "app.py", text)
    ran = minify(tmp_path, "sh", "-c", start.format(sys.executable))
    assert (ran.code, ran["outcome"]) == (125, "unsupported") and "PYTHONPATH" in ran["message"]


def test_a_colon_in_the_cache_path_hides_nothing(tmp_path):
    write(tmp_path / "app.py", RAISES)
    env = {"FXREDUCE_CACHE_DIR": str(tmp_path / "a:b")}
    assert minify(tmp_path, sys.executable, "app.py", env=env)["exception"] == "KeyError"


@pytest.mark.parametrize("name", ["sitecustomize.py", "sitecustomize/__init__.py"])
def test_the_users_sitecustomize_runs_and_no_module_of_ours_takes_a_name(name, tmp_path):
    write(tmp_path / "site" / name, "import sys\nsys.runs = getattr(sys, 'runs', 0) + 1\nX = 7\n")
    text = """import importlib.util, json, sitecustomize, sys
json.dump([sys.runs, sitecustomize.X, importlib.util.find_spec("worker")], open("seen", "w"))
"""
    write(tmp_path / "app.py", text)
    minify(tmp_path, sys.executable, "app.py", env={"PYTHONPATH": str(tmp_path / "site")})
    assert json.loads((tmp_path / "seen").read_text()) == [1, 7, None]
