"""Applies the generation rule of CUDA graph trees to calls, without any real CUDA graph."""

import dataclasses
import itertools
import threading
from collections.abc import Callable, Collection, Sequence
from types import FrameType
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from . import foreign_reads
from .events import outside_compiled, place, user_frames
from .lifetimes import Block, Lifetimes

CPU = -1
_numbers = itertools.count()

# An input that an earlier call made: its block, and the addresses of its tensor and its storage.
Input = tuple[Block, int, int]


@dataclasses.dataclass
class Graph:
    """What torch would record as one CUDA graph: a compiled function, or a partition of one."""

    role: str
    device: int
    # The line that makes each output. None for one that is made outside the pool.
    sources: Sequence[str | None]
    # Real trees skip a graph that writes to an input, unless they own that input's memory.
    mutated: Collection[int] = ()
    cloned: Collection[int] = ()
    # With trees switched off, a graph has a pool of its own, which each of its calls reuses.
    alone: bool = False
    number: int = dataclasses.field(default_factory=lambda: next(_numbers))


@dataclasses.dataclass
class Tree:
    """The state of one CUDAGraphTreeManager."""

    generation: int | None = None
    backward_pending: bool = False

    def starts_generation(self) -> bool:
        from torch._inductor.cudagraph_trees import CUDAGraphTreeManager as Manager

        previous, self.generation = self.generation, Manager.get_curr_generation()
        allowed = Manager.user_invoked_mark_step() or not self.backward_pending
        return bool(previous != self.generation and allowed)


def _storages(values: Any) -> dict[StorageWeakRef, tuple[int, torch.UntypedStorage]]:
    return {
        StorageWeakRef(x.untyped_storage()): (position, x.untyped_storage())
        for position, x in enumerate(values)
        if isinstance(x, torch.Tensor) and x.layout == torch.strided
    }


class Generations:
    def __init__(self, lifetimes: Lifetimes) -> None:
        self._lifetimes = lifetimes
        self._trees: dict[tuple[int, int], tuple[object, Tree]] = {}
        self._lock = threading.RLock()
        self._marks = 0
        self._frames: list[tuple[FrameType, int]] = []

    def tree(self, device: int) -> Tree:
        """There is one for each device and thread. Autograd's threads share their caller's."""
        from torch._inductor import cudagraph_trees

        try:
            owner = cudagraph_trees.get_obj(cudagraph_trees.local, "tree_manager_containers")
        except AssertionError:  # An older torch has trees only on the thread that imported them.
            owner = threading.current_thread()
        return self._trees.setdefault((id(owner), device), (owner, Tree()))[1]

    def reset(self) -> None:
        """The trees are shut down, and what they have returned is never reused."""
        self._trees.clear()

    def pooled(self, inputs: Any) -> list[Input]:
        return [
            (block, value._cdata, value.untyped_storage()._cdata)
            for value in inputs
            if (block := self._lifetimes.of(value))
        ]

    def read(self, inputs: list[Input]) -> None:
        if inputs and (frames := user_frames()):
            site = place(outside_compiled(frames)[0])
            for block, tensor, storage in inputs:
                self._lifetimes.use(block, tensor, storage, site, by_graph=True)

    def call(self, graph: Graph, function: Callable[[Any], Any], inputs: Any) -> Any:
        tree = self.tree(graph.device)
        blocks = [self._lifetimes.of(inputs[i]) for i in graph.mutated]
        if all(block and block.tree is tree for block in blocks):
            outputs = self._call_graphed(graph, tree, function, inputs)
        else:
            self.read(self.pooled(inputs))
            outputs = function(inputs)
        if graph.role != "inference":
            tree.backward_pending = graph.role == "forward"
        return outputs

    def _call_graphed(
        self, graph: Graph, tree: Tree, function: Callable[[Any], Any], inputs: Any
    ) -> Any:
        lifetimes = self._lifetimes
        pool = graph if graph.alone else tree
        if graph.alone:  # It copies its inputs before it overwrites its outputs.
            self.read(self.pooled(inputs))
        with self._lock:
            number = lifetimes.calls = lifetimes.calls + 1
            starts = graph.alone or tree.starts_generation()
            self._log_call(graph, inputs, starts)
            if starts and lifetimes.kill_all(pool):
                foreign_reads.follow(lifetimes)
        if not graph.alone:
            self.read(self.pooled(inputs))
        given = set(_storages(inputs))
        lifetimes.paused.value, was_paused = True, getattr(lifetimes.paused, "value", False)
        try:
            outputs = function(inputs)
        finally:
            lifetimes.paused.value = was_paused
        made = _storages(outputs if isinstance(outputs, (list, tuple)) else [outputs])
        cloned = _storages([outputs[i] for i in graph.cloned])
        blocks = [
            Block(key, at, at + storage.nbytes(), number, source, pool, cloned=key in cloned)
            for key, (position, storage) in made.items()
            if key not in given
            and (at := storage.data_ptr())
            and storage.is_cuda == (graph.device != CPU)
            and position < len(graph.sources)
            and (source := graph.sources[position]) is not None
        ]
        with self._lock:
            lifetimes.add(blocks)
        return outputs

    def _log_call(self, graph: Graph, inputs: Any, starts: bool) -> None:
        from torch._inductor.cudagraph_trees import MarkStepBox

        marks, self._marks = self._marks, MarkStepBox.mark_step_counter
        if self._marks not in (0, marks):
            self._lifetimes.log(mark=True)
        frames = outside_compiled(user_frames())[::-1]
        stack = [(frame, frame.f_lasti) for frame in frames]
        # An outer line that is still in the same call as last time has not been reached anew.
        shared = sum(
            1 for _ in itertools.takewhile(bool, (a == b for a, b in zip(stack, self._frames)))
        )
        same_callee = [a[0] is b[0] for a, b in zip(stack, self._frames)][shared : shared + 1] == [
            True
        ]
        self._frames = stack
        weights = next((x for x in inputs if isinstance(x, torch.nn.Parameter)), None)
        self._lifetimes.log(
            call=self._lifetimes.calls,
            function=f"{graph.number} {id(weights)}",
            role=graph.role,
            alone=graph.alone,
            device="cpu" if graph.device == CPU else "cuda",
            starts_generation=starts,
            stack=[place(frame) for frame in frames],
            continued=shared if same_callee else max(shared - 1, 0),
        )
