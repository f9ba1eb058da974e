"""Describes an exception, or the place where a trial is stuck."""

import traceback
from types import FrameType
from typing import Any

from . import blame
from .wrappers import innermost

_MOST_FRAMES = 40


def _stack(places: list[tuple[FrameType, int]]) -> dict[str, Any]:
    summary = traceback.StackSummary.extract(iter(places[-_MOST_FRAMES:]))
    return {
        "frames": [[f.filename, f.lineno or 0, f.name, f.line or ""] for f in summary],
        "blame": blame.in_frames([frame for frame, _ in places]),
    }


def of_exception(error: BaseException) -> dict[str, Any]:
    inner = innermost(error)
    places = list(traceback.walk_tb(inner.__traceback__))
    if inner is not error:
        outer = list(traceback.walk_tb(error.__traceback__))
        frames = {frame for frame, _ in places}
        # A wrapper is raised in a frame that the inner exception has not come through.
        places = [place for place in outer if place[0] not in frames] + places
    return {"exception": type(inner).__name__, "message": str(inner), **_stack(places)}


def of_stall(frame: FrameType | None) -> dict[str, Any]:
    return {"stalled": True, **_stack(list(traceback.walk_stack(frame))[::-1])}
