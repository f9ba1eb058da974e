"""Describes exceptions, seeing through those in which torch.compile wraps others."""

import sys
import traceback
from types import FrameType

from .protocol import Frame, Result

Place = tuple[FrameType, int]

_MOST_FRAMES = 40

# These only carry another exception, which is the one that says what went wrong.
_WRAPPERS = ("BackendCompilerFailed", "InductorError", "LoweringException", "TorchRuntimeError")


def innermost(error: BaseException) -> BaseException:
    while type(error).__name__ in (*_WRAPPERS, "InternalTorchDynamoError"):
        inner = getattr(error, "inner_exception", None) or error.__cause__ or error.__context__
        if inner is None:
            break
        error = inner
    return error


def places_of(error: BaseException) -> list[Place]:
    """The stack of the innermost exception, outermost frame first."""
    inner = innermost(error)
    places = list(traceback.walk_tb(inner.__traceback__))
    frames = {frame for frame, _ in places}
    # A wrapper is raised in a frame that the inner exception has not come through.
    outer = traceback.walk_tb(error.__traceback__)
    return [place for place in outer if place[0] not in frames] + places


def frames_of(places: list[Place]) -> list[Frame]:
    summary = traceback.StackSummary.extract(iter(places[-_MOST_FRAMES:]))
    return [(f.filename, f.lineno or 0, f.name, f.line or "") for f in summary]


def chain(error: BaseException | None) -> list[BaseException]:
    """The error, and those that it was raised for."""
    links: list[BaseException] = []
    while error is not None and not any(error is link for link in links):
        links.append(error)
        error = getattr(error, "inner_exception", None) or error.__cause__ or error.__context__
    return links


def _is_of_system(error: BaseException) -> bool:
    """Whether a file, a socket or a database is behind it, which confinement may have refused."""
    return any(
        isinstance(link, OSError) or type(link).__module__ in ("sqlite3", "subprocess")
        for link in chain(error)
    )


def _lasting_cuda_error() -> str:
    """After a kernel's fault every call of CUDA fails, whichever error that has become."""
    cuda = sys.modules.get("torch.cuda")
    try:
        if cuda and cuda.is_initialized() and not cuda.is_current_stream_capturing():
            cuda.current_stream().query()
    except Exception as error:
        return "\n" + str(error).partition("\n")[0]
    return ""


def describe(error: BaseException) -> Result:
    inner = innermost(error)
    first, newline, rest = str(inner).partition("\n")
    return {
        "exception": type(inner).__name__,
        "message": first + _lasting_cuda_error() + newline + rest,
        "frames": frames_of(places_of(error)),
        "of_system": _is_of_system(inner),
    }
