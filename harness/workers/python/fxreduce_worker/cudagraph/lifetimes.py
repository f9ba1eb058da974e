"""Follows the outputs of graphed calls in a running program, and logs their later uses.

No memory is reused, so the program goes on with the right values after a stale read.
"""

import array
import bisect
import ctypes
import dataclasses
import json
import os
import sys
import threading
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from ..server import native

_NOT_THE_USERS = (
    os.path.dirname(torch.__file__) + os.sep,
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
    os.path.dirname(os.__file__) + os.sep + "contextlib",
    "<",
)
_POINTER = ctypes.c_void_p
_CALLBACK = ctypes.CFUNCTYPE(
    None, ctypes.c_char_p, ctypes.c_bool, ctypes.c_int64, _POINTER, _POINTER
)


def user_frames() -> list[FrameType]:
    """Innermost first. A thread of the autograd engine works for the main thread."""
    for start in (sys._getframe(), sys._current_frames()[threading.main_thread().ident or 0]):
        frames = []
        frame: FrameType | None = start
        while frame:
            if frame.f_code.co_filename.endswith("_dynamo/convert_frame.py"):
                return []  # Dynamo looks at inputs while it compiles. That is no read.
            if not frame.f_code.co_filename.startswith(_NOT_THE_USERS):
                frames.append(frame)
            frame = frame.f_back
        if frames:
            return frames
    return []


def place(frame: FrameType) -> str:
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


@dataclasses.dataclass
class Block:
    """One storage that a graph returned."""

    storage: StorageWeakRef
    begin: int
    end: int
    call: int
    produced_at: str
    killed_by: int | None = None
    # How the program came by each tensor on this storage, and where, by the tensor's address.
    handles: dict[int, tuple[str, str]] = dataclasses.field(default_factory=dict)
    latest_alias: tuple[str, str] | None = None
    export: tuple[str, str] | None = None
    logged: set[tuple[int, str]] = dataclasses.field(default_factory=set)


class Lifetimes:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._blocks: list[Block] = []
        self._begins: list[int] = []
        self.calls = 0
        self.paused = threading.local()
        self._library = ctypes.CDLL(str(native.read_watcher()))
        self._callback = _CALLBACK(self._touched)
        self._library.start_watching(self._callback)

    def log(self, **event: Any) -> None:
        with open(self._folder / f"{os.getpid()}.jsonl", "a") as file:
            file.write(json.dumps(event) + "\n")

    def at(self, address: int) -> Block | None:
        index = bisect.bisect_right(self._begins, address) - 1
        block = self._blocks[index] if index >= 0 else None
        return block if block and address < block.end and not block.storage.expired() else None

    def of(self, value: Any) -> Block | None:
        plain = type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout == torch.strided
        return self.at(value.untyped_storage().data_ptr()) if plain and self._blocks else None

    def kill_all(self) -> bool:
        """Starts a generation. Returns whether another library holds one of the dead."""
        for block in self._blocks:
            if block.killed_by is None:
                block.killed_by = self.calls
        return self.any_exported_and_dead()

    def any_exported_and_dead(self) -> bool:
        return any(b.export and b.killed_by and not b.storage.expired() for b in self._blocks)

    def add(self, blocks: list[Block]) -> None:
        alive = [block for block in self._blocks + blocks if not block.storage.expired()]
        self._blocks = sorted(alive, key=lambda block: block.begin)
        self._begins = [block.begin for block in self._blocks]
        rows = [(b.begin, b.end, b.call == self.calls) for b in self._blocks]
        words = array.array("q", [word for row in rows for word in row])
        self._library.watch_ranges(_POINTER(words.buffer_info()[0]), ctypes.c_int64(len(rows)))

    def use(self, block: Block, tensor: int, storage: int, where: str, by_graph: bool) -> None:
        if (self.calls, where) in block.logged:
            return
        block.logged.add((self.calls, where))
        if storage != block.storage.cdata:
            how = block.export or ("DLPack", "")
        else:
            how = block.handles.get(tensor) or block.latest_alias or ("reference", "")
        self.log(
            use=block.call,
            after=self.calls,
            by_graph=by_graph,
            read_at=where,
            produced_at=block.produced_at,
            killed_by=block.killed_by,
            kept=how[0],
            kept_at=how[1],
        )

    def _touched(self, op: bytes, aliases: bool, address: int, tensor: int, storage: int) -> None:
        block = self.at(address)
        frames = user_frames() if block and not getattr(self.paused, "value", False) else []
        if not block or not frames:
            return
        if block.call != self.calls:
            self.use(block, tensor, storage, place(frames[0]), by_graph=False)
        if aliases and block.killed_by is None:
            block.latest_alias = ("detach" if op == b"aten::detach" else "view", place(frames[0]))
