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

from ..base import errors
from ..base.protocol import Json, Result, serialized
from . import tests, trivial

_KEPT_VARIABLES = ("TORCH", "PYTORCH_", "ATEN_", "OMP_", "MKL_", "CUDA_", "TRITON_")
_RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID")


def _has_compiled() -> bool:
    frames = getattr(sys.modules.get("torch._dynamo.convert_frame"), "FRAME_COUNTER", 0)
    return bool(frames) or "torch.export._trace" in sys.modules


def result_of(error: BaseException) -> Result:
    result = errors.describe(error)
    observed = "FXREDUCE_CAPTURE" in os.environ and "torch._inductor.codecache" in sys.modules
    if observed and trivial.is_build_error(error) and (cause := trivial.why_nothing_builds()):
        result["unsupported"] = cause
    return result


class _Process:
    def __init__(self, folder: str, is_kept: bool) -> None:
        self.folder, self.is_kept, self.pid = folder, is_kept, os.getpid()
        self.listeners: list[Callable[[BaseException], object]] = []
        self._stem = Path(folder, f"{time.time_ns()}-{self.pid}")
        # Any of the others may be a secret.
        env = {k: v for k, v in os.environ.items() if not is_kept or k.startswith(_KEPT_VARIABLES)}
        self.facts: Json = {"argv": sys.orig_argv, "cwd": os.getcwd(), "env": env, "pid": self.pid}
        self.facts["python"] = sys.executable
        self.describe()

    def describe(self, **facts: Any) -> None:
        self.facts |= facts
        partial = self._stem.with_suffix(".partial")
        with contextlib.suppress(OSError):
            partial.write_bytes(json.dumps(self.facts, ensure_ascii=False).encode(errors="replace"))
            partial.rename(self._stem.with_suffix(".process"))

    def note_crashes(self) -> None:
        with contextlib.suppress(OSError):
            faulthandler.enable(os.open(self._stem.with_suffix(".crash"), os.O_WRONLY | os.O_CREAT))

    def report(self, error: BaseException) -> None:
        with contextlib.suppress(Exception):
            if not self._stem.with_suffix(".json").exists():
                self._stem.with_suffix(".json").write_bytes(serialized(result_of(error)))
            for listener in self.listeners:
                listener(error)


_processes: list[_Process] = []  # This one is the last, and those before it have forked.
_owns_faulthandler: list[bool] = []


def _at_exit() -> None:
    process, cuda = _processes[-1], sys.modules.get("torch.cuda")
    if process.pid != os.getpid():
        return
    process.describe(compiled=_has_compiled(), cuda=bool(cuda and cuda.is_initialized()))
    process.describe(ended=time.time_ns())
    # pytest keeps the exception of its last test there, even an expected one.
    error = getattr(sys, "last_value", None)
    trace = error and error.__traceback__
    if error and not (trace and "_pytest" in trace.tb_frame.f_code.co_filename):
        process.report(error)
        if "FXREDUCE_VERIFYING" in os.environ:  # Taking torch down again lasts most of a second.
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(1)


def report_to(folder: str, is_kept: bool = False) -> None:
    """`is_kept` says that the files outlast the run."""
    _processes.append(_Process(folder, is_kept))
    if len(_processes) == 1:
        _owns_faulthandler.append(not faulthandler.is_enabled())
        tests.on_failure(lambda error: _processes[-1].report(error))
        atexit.register(_at_exit)
    if _owns_faulthandler[0]:
        _processes[-1].note_crashes()


def report_compiling(name: str, listener: Callable[[BaseException], object]) -> None:
    """This process has `name` in a bundle. `listener` gets what ends it or fails a test."""
    if _processes and _processes[-1].pid != os.getpid():
        report_to(_processes[-1].folder, _processes[-1].is_kept)
    for process in _processes[-1:]:
        rank = next(filter(None, map(os.environ.get, _RANK_VARIABLES)), "")
        distributed = sys.modules.get("torch.distributed")
        ranks = 1
        if distributed and distributed.is_available() and distributed.is_initialized():
            rank, ranks = str(distributed.get_rank()), distributed.get_world_size()
        process.describe(name=name, compiled=True, rank=rank, ranks=ranks)
        process.listeners.append(listener)
