"""Describes a trial's exception, or the place where it is stuck, with the nodes to blame."""

import traceback
from types import FrameType

from ..base import errors
from ..base.protocol import Result
from ..hooks import blame


def of_exception(error: BaseException) -> Result:
    result = errors.describe(error)
    frames = [frame for frame, _ in errors.places_of(error)]
    result["blame"] = blame.of_build_error(str(error)) or blame.in_frames(frames)
    return result


def of_stall(frame: FrameType | None) -> Result:
    places = list(traceback.walk_stack(frame))[::-1]
    return {"frames": errors.frames_of(places), "blame": blame.in_frames([f for f, _ in places])}
