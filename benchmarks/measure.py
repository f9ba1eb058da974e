"""Timing whole commands."""

import dataclasses
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
BUGS = ROOT / "cases/bugs"
FXREDUCE = os.environ.get("FXREDUCE", str(Path(sys.executable).parent / "fxreduce"))


@dataclasses.dataclass
class Timed:
    wall: float
    cpu: float
    own_peak_mb: float
    capped: bool
    output: str

    def json(self) -> dict[str, Any]:
        return dict(json.JSONDecoder().raw_decode(self.output[self.output.index("{\n") :])[0])


def _busy_seconds() -> float:
    """The whole machine's CPU time, which also counts processes that are killed."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")


def _peak_mb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024 if "VmHWM:" in status else 0


def timed(
    *command: Any,
    cold: bool = False,
    cap: float = 3600,
    cwd: Path | None = None,
    env: dict[str, str] | None = None,
) -> Timed:
    """With `cold`, every cache starts empty: kernels, precompiled headers and ISA probes."""
    with tempfile.TemporaryDirectory() as caches, tempfile.TemporaryFile("w+") as output:
        variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} | (env or {})
        if cold:
            variables |= {"TMPDIR": caches, "FXREDUCE_CACHE_DIR": caches}
            variables |= {"TORCHINDUCTOR_CACHE_DIR": f"{caches}/inductor"}
        start, busy, peak = time.monotonic(), _busy_seconds(), 0.0
        words = list(map(str, command))
        process = subprocess.Popen(
            words, stdout=output, stderr=output, cwd=cwd, env=variables, start_new_session=True
        )
        killer = threading.Timer(cap, os.killpg, (process.pid, signal.SIGKILL))
        killer.start()
        while process.poll() is None:
            peak = max(peak, _peak_mb(process.pid))
            time.sleep(0.005)
        killer.cancel()
        wall = time.monotonic() - start
        output.seek(0)
        return Timed(wall, _busy_seconds() - busy, peak, wall >= cap, output.read())


def fxreduce(name: str, *args: Any, cold: bool = False) -> Timed:
    return timed(FXREDUCE, name, "--json", "--python", sys.executable, *args, cold=cold)


def bug_program(name: str, layers: int, *more: Any) -> list[Any]:
    return [sys.executable, BUGS / "run_bug.py", BUGS / name / "bug.py", "--layers", layers, *more]
