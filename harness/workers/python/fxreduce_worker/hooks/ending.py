"""Notes the exception that ends a program. It imports no torch and changes nothing before then."""

import atexit
import contextlib
import os
import sys
import time
from pathlib import Path

from ..server.protocol import serialized
from . import errors


def report_to(folder: str) -> None:
    """Each process that dies of an exception leaves a file there. The earliest sorts first."""

    @atexit.register
    def _report() -> None:
        error = getattr(sys, "last_value", None)
        if error is not None:
            with contextlib.suppress(OSError):
                path = Path(folder, f"{time.time_ns()}-{os.getpid()}.json")
                path.write_bytes(serialized(errors.describe(error)))
