"""Applying a result's patch, and checking the patched program without fxreduce."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from support import ENV, FIXTURES


def repro_with_only_torch(folder, most_lines=15):
    script = (folder / "repro.py").read_text()
    code = [line for line in script.splitlines() if line.strip() and not line.startswith("#")]
    assert len(code) <= most_lines, script
    assert set(re.findall(r"^(?:import|from) (\w+)", script, re.M)) == {"torch"}, script
    return script


def computed_by(program, folder, env):
    """What each compiled call has given, by rank. The program must end well."""
    with tempfile.TemporaryDirectory() as observed:
        path = ":".join(filter(None, [str(FIXTURES / "observer"), env.get("PYTHONPATH")]))
        env = ENV | env | {"OBSERVED": observed, "PYTHONPATH": path}
        subprocess.run([*map(str, program)], cwd=folder, env=env, check=True, timeout=900)
        files = sorted(Path(observed).iterdir())
        return [x for file in files for call in json.loads(file.read_text()) for x in call]


def apply(ran, folder):
    assert ran["workaround"], ran["workaround_summary"]
    subprocess.run(["patch", "-p1"], input=ran["workaround"].encode(), cwd=folder, check=True)


def check_patch(ran, program, folder, env=None):
    """With the patch, the program computes what it does unpatched and uncompiled."""
    want = computed_by(program, folder, (env or {}) | {"UNCOMPILED": "1"})
    apply(ran, folder)
    got = computed_by(program, folder, env or {})
    assert got == pytest.approx(want, rel=1e-3, abs=1e-3, nan_ok=True)
