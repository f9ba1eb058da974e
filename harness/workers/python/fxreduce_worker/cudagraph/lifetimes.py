"""Follows the outputs of graphed calls in a running program, and logs their later uses.

No memory is reused, so the program goes on with the right values after a stale read.
"""

import array
import bisect
import ctypes
import dataclasses
import threading
from pathlib import Path
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from . import events
from .events import place, user_frames

_POINTER = ctypes.c_void_p
_CALLBACK = ctypes.CFUNCTYPE(
    None, ctypes.c_char_p, ctypes.c_bool, ctypes.c_int64, _POINTER, _POINTER
)


@dataclasses.dataclass
class Block:
    """One storage that a graph returned."""

    storage: StorageWeakRef
    begin: int
    end: int
    call: int
    produced_at: str
    tree: object
    killed_by: int | None = None
    # torch moves it out of the pool when its generation ends, or could be told to.
    cloned: bool = False
    clonable: bool = False
    # How the program came by each tensor on this storage, and where, by the tensor's address.
    handles: dict[int, tuple[str, str]] = dataclasses.field(default_factory=dict)
    latest_alias: tuple[str, str] | None = None
    export: tuple[str, str] | None = None
    logged: set[tuple[int, str]] = dataclasses.field(default_factory=set)


class Lifetimes:
    def __init__(self, folder: Path, library: ctypes.CDLL) -> None:
        self._folder = folder
        self._blocks: list[Block] = []
        self._begins: list[int] = []
        self.calls = 0
        self.paused = threading.local()
        self._library = library
        self._callback = _CALLBACK(self._touched)
        self._library.start_watching(self._callback)

    def log(self, **event: Any) -> None:
        events.log(self._folder, **event)

    def at(self, address: int) -> Block | None:
        index = bisect.bisect_right(self._begins, address) - 1
        block = self._blocks[index] if index >= 0 else None
        return block if block and address < block.end and not block.storage.expired() else None

    def of(self, value: Any) -> Block | None:
        plain = type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout == torch.strided
        return self.at(value.untyped_storage().data_ptr()) if plain and self._blocks else None

    def kill_all(self, tree: object) -> bool:
        """Starts a generation. Returns whether another library holds one of the dead."""
        for block in self._blocks:
            if block.killed_by is None and block.tree is tree:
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
        foreign = storage != block.storage.cdata
        if foreign:
            how = block.export or ("DLPack", "")
        else:
            how = block.handles.get(tensor) or block.latest_alias or ("reference", "")
        self.log(
            use=block.call,
            after=self.calls,
            by_graph=by_graph,
            read_at=where,
            produced_at=block.produced_at,
            killed_by=block.killed_by if foreign or not block.cloned else None,
            clonable=block.clonable,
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
