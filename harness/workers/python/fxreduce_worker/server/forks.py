"""The loop of a parent that forks a process for each job. It imports no torch.

docs/architecture.md describes the protocol.
"""

import contextlib
import gc
import json
import os
import select
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..base import channel


def _become_job(job: int, folder: str) -> None:
    os.setpgid(0, 0)
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.chdir(folder)
    log = os.open("log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    os.dup2(log, 1)
    os.dup2(log, 2)
    gc.enable()
    channel.send(id=job, pid=os.getpid())


def serve(commands: int, warm: Callable[[list[str]], object] = len) -> dict[str, Any]:
    """Returns only in a job, with the message that asked for it. The parent ends with fxreduce."""
    wakeup, notify = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(notify, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    running: dict[int, int] = {}
    pending = b""
    while True:
        ready, _, _ = select.select([commands, wakeup], [], [])
        if wakeup in ready:
            os.read(wakeup, 4096)
        if commands in ready:
            received = os.read(commands, 65536)
            if not received:
                for pid in running:
                    with contextlib.suppress(OSError):
                        os.killpg(pid, signal.SIGKILL)
                os._exit(0)
            *lines, pending = (pending + received).split(b"\n")
            for message in map(json.loads, lines):
                warm(message["warm"])
                if "id" not in message:
                    continue
                gc.freeze()
                if (pid := os.fork()) == 0:
                    try:
                        _become_job(message["id"], message["dir"])
                    except OSError:  # It was cancelled, and its folder is gone.
                        os._exit(1)
                    return dict(message)
                running[pid] = message["id"]
        for pid in list(running):
            finished, status = os.waitpid(pid, os.WNOHANG)
            if finished:
                channel.send(id=running.pop(pid), status=status)


def request() -> Any:
    """What this job is to do."""
    return json.loads(Path("request.json").read_bytes())
