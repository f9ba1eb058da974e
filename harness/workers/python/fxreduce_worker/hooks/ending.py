"""Notes how each process of a program ends. It imports no torch, and leaves torch as it is.

harness/trial/program_run.cpp reads the files.
"""

import atexit
import contextlib
import faulthandler
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..server.protocol import Result, serialized
from . import errors, trivial
from .patching import after_import, around


def _has_compiled() -> bool:
    frames = getattr(sys.modules.get("torch._dynamo.convert_frame"), "FRAME_COUNTER", 0)
    return bool(frames) or "torch.export._trace" in sys.modules


def _describe_process(path: Path, start: dict[str, object], ended: bool) -> None:
    cuda = sys.modules.get("torch.cuda")
    known = {"compiled": _has_compiled(), "cuda": bool(cuda and cuda.is_initialized())}
    with contextlib.suppress(OSError):
        text = json.dumps(start | (known if ended else {}), ensure_ascii=False)
        path.write_bytes(text.encode(errors="replace"))


def on_failed_test(report: Callable[[BaseException], object]) -> None:
    """A test runner catches what fails a test. `report` gets all but the expected failures."""

    def hook(runner: object) -> None:
        @around(runner, "check_interactive_exception")
        def _check(original: Callable[..., bool], call: Any, *rest: object) -> bool:
            counts = original(call, *rest)
            if counts:
                report(call.excinfo.value)
            return counts

    def hook_unittest(module: Any) -> None:
        def add(original: Callable[..., None], *args: Any) -> None:
            if raised := args[-1]:
                report(raised[1].with_traceback(raised[2]))
            original(*args)

        for name in ("addError", "addFailure", "addSubTest"):
            around(module.TestResult, name)(add)

    after_import("_pytest.runner", hook)
    after_import("unittest.result", hook_unittest)


def _result_of(error: BaseException) -> Result:
    result = errors.describe(error)
    observed = "FXREDUCE_CAPTURE" in os.environ and "torch._inductor.codecache" in sys.modules
    if observed and trivial.is_build_error(error) and (cause := trivial.why_nothing_builds()):
        result["unsupported"] = cause
    return result


def report_to(folder: str) -> None:
    stem = Path(folder, f"{time.time_ns()}-{os.getpid()}")
    start: dict[str, object] = {"argv": sys.orig_argv, "cwd": os.getcwd(), "env": dict(os.environ)}
    start["pid"] = os.getpid()
    _describe_process(stem.with_suffix(".process"), start, ended=False)
    with contextlib.suppress(OSError):
        if not faulthandler.is_enabled():
            faulthandler.enable(os.open(stem.with_suffix(".crash"), os.O_WRONLY | os.O_CREAT))

    def report(error: BaseException) -> None:
        with contextlib.suppress(OSError):
            if not stem.with_suffix(".json").exists():
                stem.with_suffix(".json").write_bytes(serialized(_result_of(error)))

    on_failed_test(report)

    @atexit.register
    def _at_exit() -> None:
        _describe_process(stem.with_suffix(".process"), start, ended=True)
        # pytest keeps the exception of its last test there, even an expected one.
        error = getattr(sys, "last_value", None)
        trace = error and error.__traceback__
        if error and not (trace and "_pytest" in trace.tb_frame.f_code.co_filename):
            report(error)
