"""Timing whole commands."""

import contextlib
import ctypes
import dataclasses
import json
import os
import resource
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
_PR_SET_CHILD_SUBREAPER = 36
ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


@dataclasses.dataclass
class Timed:
    wall: float
    cpu: float
    own_peak_mb: float
    all_peak_mb: float  # how far the whole machine's private memory rose
    capped: bool
    output: str

    def json(self) -> dict[str, Any]:
        return dict(json.JSONDecoder().raw_decode(self.output[self.output.index("{\n") :])[0])


def _megabytes(path: str, field: str) -> float:
    value = Path(path).read_text().partition(f"{field}:")[2].split()
    return int(value[0]) / 1024 if value else 0


def _reaped_cpu_seconds() -> float:
    """Of all descendants that have ended. As a subreaper, this process inherits the orphans."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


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
            variables.pop("TRITON_CACHE_DIR", None)  # Inductor then keeps it in its own cache.
        start, busy, peak = time.monotonic(), _reaped_cpu_seconds(), 0.0
        before = most = _megabytes("/proc/meminfo", "AnonPages")
        words = list(map(str, command))
        process = subprocess.Popen(
            words, stdout=output, stderr=output, cwd=cwd, env=variables, start_new_session=True
        )
        killer = threading.Timer(cap, os.killpg, (process.pid, signal.SIGKILL))
        killer.start()
        while process.poll() is None:
            peak = max(peak, _megabytes(f"/proc/{process.pid}/status", "VmHWM"))
            most = max(most, _megabytes("/proc/meminfo", "AnonPages"))
            time.sleep(min(0.05, (time.monotonic() - start) / 200))
        killer.cancel()
        wall = time.monotonic() - start
        output.seek(0)
        cpu = _reaped_cpu_seconds() - busy
        return Timed(wall, cpu, peak, most - before, wall >= cap, output.read())


def fxreduce(
    name: str, *args: Any, cold: bool = False, cap: float = 3600, executable: str = FXREDUCE
) -> Timed:
    return timed(executable, name, "--json", "--python", sys.executable, *args, cold=cold, cap=cap)


def bug_program(name: str, layers: int, *more: Any) -> list[Any]:
    return [sys.executable, BUGS / "run_bug.py", BUGS / name / "bug.py", "--layers", layers, *more]
