"""The life of a forked job, from its fork to its result."""

import contextlib
import faulthandler
import os
import signal
import traceback
from pathlib import Path
from types import FrameType

from torch._dynamo import exc
from torch._ops import HigherOrderOperator

from ..base import channel, errors, native
from ..base.protocol import AnyRequest, Result
from ..cudagraph import scenario
from ..hooks import phases, trivial
from ..source import program
from ..trial import failure, nans, record, runnable
from ..trial import run as trial
from . import forks, toolchain

_FATAL = (signal.SIGSEGV, signal.SIGFPE, signal.SIGABRT, signal.SIGBUS, signal.SIGILL)


def _stalled(_signal: int, frame: FrameType | None) -> None:
    channel.finish(failure.of_stall(frame))


def _isolate(folder: str) -> None:
    os.environ["FXREDUCE_JOB"] = folder
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    faulthandler.disable()
    # Libraries change these. gmpy2, for one, turns SIGFPE into an abort.
    for number in _FATAL:
        signal.signal(number, signal.SIG_DFL)
    faulthandler.enable(2, all_threads=True)  # A kernel may crash in one of OpenMP's.
    # Asked where it is stuck, a job inside a kernel can only print. One in Python can also reply.
    signal.signal(signal.SIGUSR1, _stalled)
    faulthandler.register(signal.SIGUSR1, 2, all_threads=False, chain=True)


def _check_toolchain_if_at_fault(error: Exception) -> None:
    """A compiler that can build nothing is this machine's fault, not a bug to minify."""
    works = channel.scratch("toolchain") / str(os.getppid())
    if trivial.is_build_error(error) and toolchain.probed() and not works.exists():
        toolchain.check_builds()
        works.touch()


def _is_limit_of_retracing(error: Exception) -> bool:
    """Dynamo writes some higher-order ops in a form that it cannot read."""
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__))
    return isinstance(error, exc.Unsupported) or any(
        file.endswith("_dynamo/variables/higher_order_ops.py") for file in files
    )


def _op_with_no_lowering(error: Exception) -> str:
    """Torch itself takes some higher-order ops out of a graph before Inductor is given it."""
    frame, _ = errors.places_of(error)[-1]
    target = frame.f_locals.get("target")
    is_lowering = frame.f_code.co_filename.endswith("_inductor/graph.py")
    return str(target) if is_lowering and isinstance(target, HigherOrderOperator) else ""


def _perform(request: AnyRequest) -> Result:
    if request["job"] == "build":
        return {"answer": str(native.libtorch_worker(request["cuda"]))}
    if request["job"] == "source":
        return program.run(request)
    # With these on, a candidate could fail, or pass, on the strength of another's entry.
    runnable.set_config("torch._inductor.config.fx_graph_cache", False)
    runnable.set_config("torch._functorch.config.enable_autograd_cache", False)
    if request["job"] == "scenario":
        return {"answer": scenario.run(request)}
    with contextlib.ExitStack() as stack:
        graph = runnable.Runnable(request["program"], stack)
        if request["job"] == "trial":
            return trial.run(graph, request)
        if request["job"] == "nan":
            return {"answer": nans.origin(graph)}
        record.run(graph, request)
        return {"unknown_config": graph.unknown_config}


def run(job: int, folder: str) -> None:
    _isolate(folder)
    request: AnyRequest = forks.request()
    os.environ.update(request["env"])

    def announce(phase: str) -> None:
        if phase in request["stop_at"]:
            channel.finish({})
        channel.send(id=job, phase=phase)

    phases.listen(announce)
    phases.enter("load")
    try:
        try:
            result = _perform(request)
        except Exception as error:
            _check_toolchain_if_at_fault(error)
            if phases.current() == "trace" and _is_limit_of_retracing(error):
                cause = str(error).partition("\n")[0]
                raise channel.UnsupportedError(f"Dynamo cannot trace it again: {cause}") from error
            if request["job"] == "trial" and (op := _op_with_no_lowering(error)):
                raise channel.UnsupportedError(f"Inductor has no lowering for {op}") from error
            raise
    except channel.UnsupportedError as error:
        result = {"unsupported": str(error)}
    except BaseException as error:
        traceback.print_exc()
        result = failure.of_exception(error)
    channel.finish(result)
