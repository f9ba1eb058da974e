"""Installs fxreduce as a user would, from a wheel or a URL, and minifies a Dynamo bug with it.

The new environment borrows torch from the one that runs this script.
"""

import importlib.util
import json
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

MODEL = """import torch
def step(x):
    y = x.sin() + 1
    print(y)
    return y.cos()
"""
PROGRAM = MODEL + "torch.compile(step, fullgraph=True)(torch.ones(4))\n"
FROM_PYTHON = f"""{MODEL}
import fxreduce, sys
assert fxreduce.__file__.startswith(sys.prefix), fxreduce.__file__
result = fxreduce.minify(step, torch.ones(4), fullgraph=True, out="from-python")
assert result.verified and "call.pt" not in result.repro.read_text(), result
"""


def main(source: str) -> None:
    torch = importlib.util.find_spec("torch")
    assert torch and torch.origin
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        venv.create(home / "env", with_pip=True)
        python = home / "env/bin/python"
        subprocess.run([python, "-m", "pip", "install", "-q", source], check=True)
        site = sysconfig.get_path("purelib", vars={"base": home / "env"})
        Path(site, "torch.pth").write_text(str(Path(torch.origin).parents[1]))
        (home / "app.py").write_text(PROGRAM)
        (home / "call.py").write_text(FROM_PYTHON)
        minify = [str(home / "env/bin/fxreduce"), "minify", "--json", "-o", "out"]
        printed = subprocess.check_output([*minify, "--", python, "app.py"], cwd=home)
        assert json.loads(printed)["verified"], printed
        subprocess.run([python, "call.py"], cwd=home, check=True)
    print(f"{source} works from the command line and from Python")


if __name__ == "__main__":
    main(sys.argv[1])
