"""The warm parent: imports torch once, then forks a process for each job.

docs/architecture.md describes the protocol. This process must stay fit to fork, so it runs no
kernel and creates no CUDA context.
"""

import contextlib
import gc
import json
import os
import select
import signal
import sys
from typing import Any

from . import channel


def start_job(message: dict[str, Any]) -> int:
    from . import jobs

    gc.freeze()
    pid = os.fork()
    if pid == 0:
        try:
            jobs.run(message["id"], message["dir"])
        finally:
            os._exit(1)
    return pid


def serve(commands: int) -> None:
    from . import warmup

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
                return
            *lines, pending = (pending + received).split(b"\n")
            for message in map(json.loads, lines):
                warmup.perform(message["warm"])
                if "id" in message:
                    running[start_job(message)] = message["id"]
        for pid in list(running):
            finished, status = os.waitpid(pid, os.WNOHANG)
            if finished:
                channel.send(id=running.pop(pid), status=status)


def main() -> None:
    commands = channel.take_standard_streams()
    gc.disable()
    try:
        from . import warmup

        channel.send(ready=warmup.load(sys.argv[1:]))
        serve(commands)
    except channel.BadUsageError as error:
        channel.send(bad_usage=str(error))
    except (AttributeError, ImportError, OSError, channel.UnsupportedError) as error:
        channel.send(unavailable=str(error))
    os._exit(0)
