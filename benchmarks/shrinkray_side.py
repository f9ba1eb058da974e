"""Runs shrinkray on a failing program, with the test script that a careful user would write."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import Timed, timed

# The cheapest check comes first.
_TEST = """\
#!{python}
import ast, os, subprocess, sys

def run(**env):
    return subprocess.run([sys.executable, sys.argv[1]], env=os.environ | env, capture_output=True)

ast.parse(open(sys.argv[1], "rb").read())
assert run(TORCHDYNAMO_DISABLE="1").returncode == 0
failed = run()
assert failed.returncode != 0 and {error!r} in failed.stderr
"""


def code_lines(text: str) -> int:
    """Like `lines` of `minify --json`."""
    return sum(bool(line.strip()) and line.lstrip()[0] != "#" for line in text.splitlines())


def _error_of(program: Path) -> bytes:
    """The type of its exception, and the first words of the message."""
    said = subprocess.run([sys.executable, program], capture_output=True).stderr
    lines = said.rpartition(b"Traceback (most recent call last):\n")[2].splitlines()
    return b" ".join(next(line for line in lines if not line.startswith(b" ")).split()[:3])


def reduce(program: Path, shrinkray: str, cap: float) -> tuple[Timed, int]:
    """Also gives the code lines that are left when it ends, or is stopped at `cap`."""
    with tempfile.TemporaryDirectory() as folder:
        copy, test = Path(folder, program.name), Path(folder, "test")
        shutil.copyfile(program, copy)
        test.write_text(_TEST.format(python=sys.executable, error=_error_of(program)))
        test.chmod(0o755)
        command = [shrinkray, "--no-llm", "--ui", "basic", test, copy]
        run = timed(*command, cold=True, cap=cap, cwd=Path(folder))
        if not run.capped and copy.read_bytes() == program.read_bytes():
            sys.exit(f"shrinkray gave up on {program}:\n{run.output}")
        return run, code_lines(copy.read_text(errors="replace"))
