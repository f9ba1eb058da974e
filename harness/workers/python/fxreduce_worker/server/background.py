"""Builds that fill a cache ahead of need, from processes that nothing waits for."""

import contextlib
import os
import signal
from collections.abc import Callable

_builders: list[int] = []


def start(build: Callable[[], object], niceness: int) -> None:
    if pid := os.fork():
        _builders.append(pid)
        return
    try:
        os.setpgid(0, 0)
        os.nice(niceness)
        build()
    finally:
        os._exit(0)


def stop() -> None:
    """What they had not finished is built by the first job that needs it."""
    for pid in _builders:
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
