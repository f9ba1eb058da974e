"""Finds and runs the executable."""

import contextlib
import importlib
import importlib.metadata
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any


class Error(Exception):
    """fxreduce could not do what was asked. `exit_code` is that of the command."""

    def __init__(self, message: str, exit_code: int = 2) -> None:
        super().__init__(message)
        self.exit_code = exit_code


def find() -> str:
    """The one that was installed with this package, unless FXREDUCE names another."""
    places = [os.environ.get("FXREDUCE", "")]
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        files = importlib.metadata.files("fxreduce") or ()
        places += [str(file.locate()) for file in files if file.name == "fxreduce"]
    places += [os.path.join(os.path.dirname(sys.executable), "fxreduce"), "fxreduce"]
    for place in filter(None, map(shutil.which, places)):
        return os.path.abspath(place)
    raise Error("the fxreduce executable is not installed beside this package, or on PATH", 125)


def worker_module(name: str, folder: str = "") -> Any:
    """Imports a module of the worker, which comes with the executable."""
    if "fxreduce_worker" not in sys.modules:
        folder = folder or os.fsdecode(subprocess.check_output([find(), "--workers"]))
        sys.path.insert(0, folder)
        try:
            importlib.import_module("fxreduce_worker")
        finally:
            sys.path.remove(folder)
    return importlib.import_module(f"fxreduce_worker.{name}")


def start_recording(folder: str) -> None:
    done = subprocess.run(
        [find(), "--record", folder], stdin=subprocess.DEVNULL, capture_output=True
    )
    record = answer(done.stdout, done.returncode)
    worker_module("watch", record["workers"]).start_recording(record["folder"], record["limit"])


def answer(printed: str | bytes, status: int) -> dict[str, Any]:
    """The object that `--json` printed. Raises Error if that tells of one."""
    try:
        fields: dict[str, Any] = json.loads(printed)
    except ValueError:
        raise Error(f"fxreduce ended with status {status}, and gave no result", 125) from None
    if "error" in fields:
        raise Error(fields["error"], fields["exit_code"])
    return fields


def run(
    words: Sequence[str],
    program: Sequence[str],
    *,
    progress: bool,
    env: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Runs a command, and any program. Ctrl-C lets it save what it has, and is then raised."""
    command = [find(), *words, "--json", "--python", sys.executable, "--", *program]
    with (
        tempfile.TemporaryFile() as printed,
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=subprocess.PIPE,
            env=env,
            errors="replace",
        ) as process,
    ):
        try:
            # A notebook shows only what goes through sys.stderr.
            for line in process.stderr or ():
                if progress:
                    print(line, end="", file=sys.stderr, flush=True)
        except BaseException:
            process.terminate()
            process.communicate()
            raise
        status = process.wait()
        printed.seek(0)
        return answer(printed.read(), status)
