"""Reading the manual's examples, and running them as a reader would."""

import re
import subprocess
import sys
from pathlib import Path

from support import ENV, FXREDUCE, ROOT

PATH = f"{Path(FXREDUCE).parent}:{Path(sys.executable).parent}:{ENV['PATH']}"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def shell(command, folder, **variables):
    env = ENV | {"PATH": PATH} | variables
    return subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True, text=True)


def replay(console, folder, **variables):
    """Runs each `$ command`, and checks the lines shown after it. `...` stands for any text.

    Returns what each command printed, the last time that it ran.
    """
    printed = {}
    for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", console, re.M):
        done = shell(command, folder, **variables)
        printed[command] = done.stdout + done.stderr
        for line in shown.splitlines():
            pattern = ".*".join(map(re.escape, line.strip().split("...")))
            assert re.search(pattern, printed[command]), (command, line, printed[command])
    assert printed
    return printed
