"""Messages to the fxreduce process: one JSON object a line."""

import json
import os
import sys
from pathlib import Path
from typing import Any, NoReturn

from .protocol import Result, serialized

_events = 1


class UnsupportedError(Exception):
    """This installation cannot run the job. The message names what is missing."""


class BadUsageError(Exception):
    """The user asked for something that does not exist."""


def take_standard_streams() -> int:
    """Keeps the protocol's pipes away from code that prints. Returns the one to read."""
    global _events
    commands, _events = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return commands


def send(**fields: Any) -> None:
    """Jobs share the pipe; a write of under 4 KiB is never interleaved with another."""
    os.write(_events, json.dumps(fields).encode() + b"\n")


def finish(result: Result) -> NoReturn:
    """Writes the job's result to its folder, and ends the process without any clean-up."""
    partial = Path(os.environ["FXREDUCE_JOB"], "result.partial")
    partial.write_bytes(serialized(result))
    partial.rename(partial.with_suffix(".json"))
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


def scratch(name: str) -> Path:
    """A folder that all the jobs of this run share, and that is removed when it ends."""
    folder = Path(os.environ["FXREDUCE_SCRATCH"], name)
    folder.mkdir(exist_ok=True)
    return folder
