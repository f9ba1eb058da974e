"""Notices reads of dead outputs by other libraries, such as CuPy, which bypass torch.

While such a library holds a dead output, each line of the program is looked at before it runs. A
line that names an array on that memory counts as a read.
"""

import dis
import functools
import sys
from types import CodeType, FrameType
from typing import Any

from .events import place, user_frames
from .lifetimes import Lifetimes


@functools.cache
def _names_by_line(code: CodeType) -> dict[int, list[str]]:
    starts = dict(dis.findlinestarts(code))
    names: dict[int, list[str]] = {}
    line = 0
    for instruction in dis.get_instructions(code):
        line = starts.get(instruction.offset) or line
        if instruction.opname.startswith(("LOAD_FAST", "LOAD_NAME", "LOAD_GLOBAL", "LOAD_DEREF")):
            loaded = instruction.argval
            names.setdefault(line, []).extend(loaded if isinstance(loaded, tuple) else [loaded])
    return names


def _address(value: Any) -> int | None:
    if type(value).__name__ != "ndarray":
        return None
    interface = getattr(value, "__cuda_array_interface__", None) or value.__array_interface__
    return int(interface["data"][0])


def follow(lifetimes: Lifetimes) -> None:
    """Does nothing under a debugger or a coverage tool, which need the trace hook themselves."""

    def on_line(frame: FrameType, event: str, _: Any) -> Any:
        for name in _names_by_line(frame.f_code).get(frame.f_lineno, []) if event == "line" else ():
            address = _address(frame.f_locals.get(name, frame.f_globals.get(name)))
            block = lifetimes.at(address) if address else None
            if block and block.killed_by is not None:
                lifetimes.use(block, 0, 0, place(frame), by_graph=False)
        return on_line

    if sys.gettrace() not in (None, _ignore_calls):
        return
    sys.settrace(_ignore_calls)
    for frame in user_frames():
        frame.f_trace = on_line


def _ignore_calls(*_: Any) -> None:
    return None
