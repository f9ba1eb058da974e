"""Follows the CUDA graphs that a program captures and replays by itself.

The graphs are real. This logs what each one touches, each replay, and each use of a result.
"""

import ctypes
import dataclasses
import itertools
import sys
import weakref
from collections.abc import Callable, Iterable
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from ..base.patching import after_import, around
from . import events
from .capturing import Pools, Role, Span, Touched, merged, span_of, storage_behind

_POINTER = ctypes.c_void_p
_INT = ctypes.c_int64
_CALLBACK = ctypes.CFUNCTYPE(_INT, ctypes.c_char_p, ctypes.c_int, _POINTER, _INT, _INT, _INT)


@dataclasses.dataclass
class _Outside:
    """A storage outside the graphs' pools that some graph has the address of."""

    storage: StorageWeakRef
    freed_at: str = ""
    freed_after: int = 0

    def is_at(self, address: int) -> bool:
        storage = storage_behind(self.storage)
        return storage is not None and storage.data_ptr() == address


@dataclasses.dataclass
class _Graph:
    number: int
    # Each with its address at the time, and the line that used it.
    needs: list[tuple[_Outside, int, str]] = dataclasses.field(default_factory=list)
    replayed: bool = False


@dataclasses.dataclass
class _Result:
    """A storage in a graph's pool that was still held when the capture ended."""

    number: int
    storage: StorageWeakRef
    graph: _Graph

    def use(self, role: Role, span: Span) -> dict[str, Any]:
        reads, writes = Role.READ in role, Role.WRITE in role
        return {"result": self.number, "reads": reads, "writes": writes, "span": span}


def watch(graph_class: type, follower: Callable[[], "HandMade"]) -> None:
    """`follower` is first called at a capture, so a program with none pays nothing."""

    @around(graph_class, "capture_begin")
    def _begin(original: Callable[..., Any], graph: Any, *args: Any, **kwargs: Any) -> None:
        following = follower()
        original(graph, *args, **kwargs)
        following.begin()

    @around(graph_class, "capture_end")
    def _end(original: Callable[..., Any], graph: Any, *args: Any, **kwargs: Any) -> None:
        touched = follower().stop()
        original(graph, *args, **kwargs)
        follower().captured(graph, touched)

    @around(graph_class, "replay")
    def _replay(original: Callable[..., Any], graph: Any, *args: Any, **kwargs: Any) -> None:
        follower().replay(graph)
        original(graph, *args, **kwargs)


def _is_graphed_backward(graph: Any) -> bool:
    frame: FrameType | None = sys._getframe()
    while frame and "make_graphed_callables" not in frame.f_code.co_name:
        frame = frame.f_back
    return frame is not None and frame.f_locals.get("bwd_graph") is graph


class HandMade:
    def __init__(self, folder: Path, library: ctypes.CDLL) -> None:
        self._folder = folder
        self._library = library
        self._numbers = itertools.count()
        self._graphs: weakref.WeakKeyDictionary[Any, _Graph] = weakref.WeakKeyDictionary()
        self._pools: set[tuple[Any, ...]] = set()
        self._replays = 0
        # These three are by the address of the storage's own object.
        self._touched: dict[int, Touched] | None = None
        self._results: dict[int, _Result] = {}
        self._outside: weakref.WeakValueDictionary[int, _Outside] = weakref.WeakValueDictionary()
        # A tag is a position in this list: when an alias was taken, how and where.
        self._aliases: list[dict[str, Any]] = [{}]
        self._tags: dict[tuple[str, str], int] = {}
        self._logged: set[tuple[Any, ...]] = set()
        self._callback = _CALLBACK(self._dispatched)
        library.alias_tag.restype = _INT
        library.start_watching_captures(self._callback)
        after_import("torch._inductor.compile_fx", self._watch_inductor)
        after_import("triton.runtime.jit", self._watch_triton)

    def begin(self) -> None:
        self._touched = {}
        self._library.set_capturing(True)

    def stop(self) -> dict[int, Touched]:
        self._library.set_capturing(False)
        touched, self._touched = self._touched, None
        return touched or {}

    def captured(self, real: Any, touched: dict[int, Touched]) -> None:
        self._graphs.pop(real, None)
        try:
            pools = Pools()
        except RuntimeError as error:  # Only torch's own allocator tells what is in a pool.
            return events.log(self._folder, not_followed=str(error).partition("\n")[0])
        graph = self._graphs[real] = _Graph(next(self._numbers))
        own = tuple(real.pool())
        self._pools.add(own)
        uses, results, allocated = [], [], []
        for key, one in touched.items():
            pool = pools.at(one.address)
            if earlier := self._results.get(key):
                uses += [earlier.use(role, span) for role, span in one.uses if role != Role.OUTPUT]
            elif pool == own:
                allocated += [span for _, span in one.uses if one.owns_memory]
                if not one.storage.expired():
                    result = self._results[key] = _Result(next(self._numbers), one.storage, graph)
                    self._library.watch_result(_POINTER(key), True)
                    results.append({"id": result.number, "at": one.place})
            elif pool and pool not in self._pools and one.owns_memory and one.is_operand():
                graph.needs.append((self._follow(one.storage), one.address, one.place))
        for key in [key for key, result in self._results.items() if result.storage.expired()]:
            self._library.watch_result(_POINTER(key), False)
            del self._results[key]
        events.log(
            self._folder,
            captured=graph.number,
            pool=own,
            at=events.user_line(),
            backward=_is_graphed_backward(real),
            allocated=merged(allocated),
            results=results,
            uses=uses,
        )

    def replay(self, real: Any) -> None:
        graph = self._graphs.get(real)
        if graph is None:
            return
        freed = [
            {"used_at": place, "freed_at": outside.freed_at, "freed_after": outside.freed_after}
            for outside, address, place in graph.needs
            if not outside.is_at(address)
        ]
        graph.replayed = True
        self._replays += 1
        self._tags.clear()
        self._logged.clear()
        events.log(self._folder, replayed=graph.number, at=events.user_line(), freed=freed)

    def _follow(self, reference: StorageWeakRef) -> _Outside:
        if known := self._outside.get(reference.cdata):
            return known
        outside = self._outside[reference.cdata] = _Outside(reference)

        def freed() -> None:
            outside.freed_at, outside.freed_after = events.user_line(), self._replays

        if (storage := storage_behind(reference)) is not None:
            weakref.finalize(storage, freed).atexit = False
        return outside

    def _dispatched(
        self, op: bytes, role: int, storage: int, begin: int, end: int, tag: int
    ) -> int:
        if role != Role.ALIAS:
            self._touch(Role(role), storage, (begin, end), tag)
            return 0
        result = self._results.get(storage)
        if tag or not result or not result.graph.replayed:
            return tag
        how, place = "detach" if op == b"aten::detach" else "view", events.user_line()
        if (how, place) not in self._tags:
            self._tags[how, place] = len(self._aliases)
            self._aliases.append({"taken": self._replays, "kept": how, "kept_at": place})
        return self._tags[how, place]

    def _touch(self, role: Role, storage: int, span: Span, tag: int) -> None:
        if (touched := self._touched) is not None:
            if not torch.cuda.is_current_stream_capturing():
                return
            if storage not in touched:
                self._library.refer_weakly(_POINTER(storage))
                reference = StorageWeakRef.from_weakref(storage)
                touched[storage] = Touched.first(reference, events.user_line())
            touched[storage].uses[role, span] = None
        elif (result := self._results.get(storage)) and (place := events.user_line()):
            key = (storage, role, span, tag, place)
            if key not in self._logged:
                self._logged.add(key)
                events.log(self._folder, **result.use(role, span), **self._aliases[tag], at=place)

    def _touch_all(self, role: Role, values: Iterable[Any]) -> None:
        for value in values:
            plain = type(value) in (torch.Tensor, torch.nn.Parameter) and not value.is_nested
            if plain and value.layout == torch.strided and value.numel() and not value.is_meta:
                tag = self._library.alias_tag(_POINTER(value._cdata))
                self._touch(role, value.untyped_storage()._cdata, span_of(value), tag)

    def _watch_inductor(self, compile_fx: ModuleType) -> None:
        """Its kernels, like Triton's, are launched without the dispatcher."""

        @around(compile_fx.CompiledFxGraph, "__call__")
        def _call(original: Callable[..., Any], compiled: Any, inputs: Any) -> Any:
            mutated = compiled.mutated_input_idxs
            self._touch_all(Role.WRITE, (inputs[i] for i in mutated))
            self._touch_all(Role.READ, (x for i, x in enumerate(inputs) if i not in mutated))
            outputs = original(compiled, inputs)
            if self._touched is not None and isinstance(outputs, (list, tuple)):
                self._touch_all(Role.OUTPUT, outputs)
            return outputs

    def _watch_triton(self, jit: ModuleType) -> None:
        @around(jit.JITFunction, "run")
        def _run(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            # Nothing says which arguments a kernel reads, and a write is never a fault of order.
            self._touch_all(Role.WRITE, (*args, *kwargs.values()))
            return original(*args, **kwargs)
