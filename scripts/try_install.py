"""Installs fxreduce as a user would, from a wheel or a URL, and uses it in each of its ways.

The new environment borrows torch from the one that runs this script.
"""

import importlib.util
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/train.py"
MODEL = """import torch
def step(x):
    y = x.sin() + 1
    print(y)
    return y.cos()
"""
CALL = "torch.compile(step, fullgraph=True)(torch.ones(4))\n"
FROM_PYTHON = f"""{MODEL}
import fxreduce, sys
assert fxreduce.__file__.startswith(sys.prefix), fxreduce.__file__
result = fxreduce.minify(step, torch.ones(4), fullgraph=True, out="from-python")
assert result.verified and result.workaround, result
"""


def run(*words: str, code: int = 0, **variables: str) -> str:
    done = subprocess.run(words, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode != code:
        sys.exit(f"{words} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def install(source: str, env: Path) -> None:
    torch = importlib.util.find_spec("torch")
    assert torch and torch.origin
    venv.create(env, symlinks=True, with_pip=True)
    os.environ["PATH"] = f"{env / 'bin'}:{os.environ['PATH']}"
    run("python", "-m", "pip", "install", "-q", source, "pytest")
    site = sysconfig.get_path("purelib", vars={"base": env})
    Path(site, "torch.pth").write_text(str(Path(torch.origin).parents[1]))


def try_the_readmes_example() -> None:
    shutil.copy(EXAMPLE, ".")
    run("fxreduce", "minify", "-o", "out", "--", "python", "train.py")
    run("python", "out/repro.py", code=1)
    run("patch", "-p1", "-i", "out/workaround.patch")
    assert "trained" in run("python", "train.py")


def try_a_record() -> None:
    Path("app.py").write_text(MODEL + CALL)
    run("python", "app.py", code=1, FXREDUCE_RECORD="record")
    assert json.loads(run("fxreduce", "minify", "--json", "-o", "recorded", "record"))["verified"]


def try_the_plugin() -> None:
    Path("test_app.py").write_text(f"{MODEL}def test_step():\n    {CALL}")
    run("python", "-m", "pytest", "--fxreduce", "triaged", "test_app.py", code=1)
    (bug,) = json.loads(Path("triaged/results.json").read_text())["bugs"]
    assert bug["verified"], bug


def try_from_python() -> None:
    Path("call.py").write_text(FROM_PYTHON)
    run("python", "call.py")


def main(source: str) -> None:
    with tempfile.TemporaryDirectory() as home:
        install(source, Path(home, "env"))
        os.chdir(home)
        for attempt in try_the_readmes_example, try_a_record, try_the_plugin, try_from_python:
            attempt()
            print(f"{attempt.__name__}: passed", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
