"""The log that `check` judges, and the user's lines that its events name."""

import contextlib
import json
import os
import sys
import threading
from pathlib import Path
from types import FrameType
from typing import Any

import torch

_NOT_THE_USERS = (
    os.path.dirname(torch.__file__) + os.sep,
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
    os.path.dirname(os.__file__) + os.sep + "contextlib",
    os.path.dirname(os.__file__) + os.sep + "weakref",
    "<",
)


def log(folder: Path, **event: Any) -> None:
    # The folder of a checked block goes when that ends, and a finaliser may run later.
    with contextlib.suppress(FileNotFoundError), open(folder / f"{os.getpid()}.jsonl", "a") as file:
        file.write(json.dumps(event) + "\n")


def _is_the_users(frame: FrameType) -> bool:
    launches_kernel = str(frame.f_globals.get("__name__")).startswith("triton.runtime.")
    return not launches_kernel and not frame.f_code.co_filename.startswith(_NOT_THE_USERS)


def user_frames() -> list[FrameType]:
    """Innermost first. A thread of the autograd engine works for the main thread."""
    for start in (sys._getframe(), sys._current_frames()[threading.main_thread().ident or 0]):
        frames = []
        frame: FrameType | None = start
        while frame:
            if frame.f_code.co_filename.endswith("_dynamo/convert_frame.py"):
                return []  # Dynamo looks at inputs while it compiles. That is no read.
            if _is_the_users(frame):
                frames.append(frame)
            frame = frame.f_back
        if frames:
            return frames
    return []


def place(frame: FrameType) -> str:
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def outside_compiled(frames: list[FrameType]) -> list[FrameType]:
    """Drops the frames that Dynamo has rewritten, whose line numbers say only which function."""
    rewritten_code = getattr(sys.modules.get("torch._dynamo.utils"), "orig_code_map", ())
    rewritten = [i for i, frame in enumerate(frames) if frame.f_code in rewritten_code]
    return frames[rewritten[-1] + 1 :] or frames if rewritten else frames


def user_line() -> str:
    """The innermost one, or nothing."""
    return next(map(place, outside_compiled(user_frames())), "")
