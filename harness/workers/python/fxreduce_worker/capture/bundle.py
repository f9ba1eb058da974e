"""Saves each graph that a process compiles into a bundle, before it can crash."""

import collections
import contextlib
import functools
import hashlib
import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch._subclasses import FakeTensor

from ..hooks.patching import around
from ..server.protocol import Json
from ..trial import tensors
from . import calls
from .encode import Provenance
from .saved import SavedGraph, publish, steers_control

_ACTIVITY_BYTES = 1024
_MOST_RAISED = 8


class Capture:
    def __init__(
        self,
        folder: Path,
        provenance: Provenance,
        wanted_call: int = 1,
        tolerance: float | None = None,
    ) -> None:
        """`wanted_call` says which call of each graph has its inputs saved.

        With a `tolerance`, each call is compared with eager, and the first wrong one is saved.
        """
        self.tolerance = tolerance
        self.folder = folder
        self.provenance = provenance
        self.wanted_call = wanted_call
        self._start()
        os.register_at_fork(after_in_child=self._start)

    def _start(self) -> None:
        self._count = 0
        self._activity: Json = {"open": [], "raised": [], "call": 0, "events": 0}
        self._activity |= {"compared": 0, "gap": 0.0}
        self._file: int | None = None
        self._latest: SavedGraph | None = None  # Of the torch-level graphs.
        self._steps: collections.Counter[Any] = collections.Counter()
        self._thread = threading.local()
        self._log = calls.CallLog(self.folder / "graphs")

    def step_of(self, graph: SavedGraph) -> Json:
        return {"step": self._steps[graph.function] - 1, "time": time.time_ns()}

    @contextlib.contextmanager
    def calling(self, graph: SavedGraph, inputs: Any) -> Iterator[list[tuple[SavedGraph, Any]]]:
        """Gives the graph with its inputs, and gathers the ATen graphs that run as part of it."""
        outer = getattr(self._thread, "calls", None)
        calls = self._thread.calls = [(graph, inputs)]
        try:
            yield calls
        finally:
            self._thread.calls = outer
            if outer is not None:
                outer += calls

    def note_compared(self, gap: float) -> None:
        self._activity["compared"] += 1
        self._activity["gap"] = max(self._activity["gap"], gap)

    def save(self, value: torch.Tensor) -> Json:
        storage = value.untyped_storage()
        saved: Json = {"id": str(storage._cdata)}
        if isinstance(value, FakeTensor) or value.is_meta:
            return saved
        on_cpu = storage.cpu()
        data = tensors.raw_bytes(on_cpu)
        name = f"tensors/{hashlib.sha1(data).hexdigest()}"
        if not (self.folder / name).exists():
            publish(self.folder / name, data)
        return saved | {"bytes": storage.nbytes(), "path": name}

    def _new(self, parent: str, label: str) -> SavedGraph:
        self._count += 1
        return SavedGraph(self, f"{os.getpid():07}-{self._count:04}", parent, label)

    def _report(self) -> None:
        self._activity["events"] += 1
        with contextlib.suppress(OSError):
            if self._file is None:
                path = self.folder / "activity" / str(os.getpid())
                self._file = os.open(path, os.O_WRONLY | os.O_CREAT, 0o644)
            line = json.dumps(self._activity) + "\n"
            os.pwrite(self._file, line.ljust(_ACTIVITY_BYTES).encode(), 0)

    @contextlib.contextmanager
    def _busy_with(self, graph: SavedGraph) -> Iterator[None]:
        activity = self._activity
        activity["open"].append(graph.name)
        activity["call"] = graph.calls
        self._report()
        try:
            yield
        except Exception as error:
            if not steers_control(error):
                activity["raised"] = [*activity["raised"][-_MOST_RAISED:], graph.name]
                graph.note_raised(error)
            raise
        finally:
            activity["open"].remove(graph.name)
            self._report()

    def watch_dynamo(self) -> None:
        from torch._dynamo.output_graph import OutputGraph

        @around(OutputGraph, "call_user_compiler")
        def _compile(original: Callable[..., Any], output: Any, module: Any, *rest: Any) -> Any:
            graph = self._latest = self._new("", "after Dynamo")
            graph.function = output.root_tx.f_code
            backend = getattr(output.compiler_fn, "_compiler_name", None) or "inductor"
            context = {"level": "torch", "backend": "dynamo" if backend == "eager" else backend}
            context |= dict.fromkeys(("grad", "backward"), torch.is_grad_enabled())
            options = getattr(output.compiler_fn, "config", None)
            inputs = rest[0] if rest else output.example_inputs()
            graph.describe(module, inputs, context, options if isinstance(options, dict) else {})
            if graph.asks_for_cuda_graphs():
                self._log.add_graph(graph.name, module)
            with self._busy_with(graph):
                compiled = original(output, module, *rest)

            @functools.wraps(compiled)
            def call(*args: Any, **kwargs: Any) -> Any:
                graph.note_call(args, first_is_known=True)
                self._latest = graph
                self._steps[graph.function] += 1
                self._log.before_call(graph.name, args)
                first = (
                    graph.keeper.learning(args) if graph.calls == 1 else contextlib.nullcontext()
                )
                with self._busy_with(graph), first:
                    results = graph.run(lambda: compiled(*args, **kwargs), args, ())
                self._log.after_call(graph.name, results)
                return results

            return call

    def watch_inductor(self) -> None:
        from torch._inductor import compile_fx, utils

        graphs: dict[int, SavedGraph] = {}
        parents: dict[Any, SavedGraph | None] = {}

        @around(compile_fx, "_compile_fx_inner")
        def _compile(
            original: Callable[..., Any], module: Any, inputs: Any, *rest: Any, **options: Any
        ) -> Any:
            role = next((r for r in ("backward", "inference") if options.get(f"is_{r}")), "")
            # A backward graph is compiled long after its parent, but has its forward's number.
            parent = parents.setdefault(options.get("graph_id"), self._latest)
            label = f"{role or 'forward'}, after AOTAutograd"
            graph = self._new(parent.name if parent else "-", label)
            graph.function = parent and parent.function
            graph.describe(module, inputs, {"level": "aten", "role": role}, {})
            graph.note_promises(module, options)
            if role == "backward":
                graph.keeper.frees_inputs = True
                donated = getattr(utils, "get_donated_idxs", lambda: range(len(inputs)))()
                graph.keeper.overwritten.update(donated or ())
            with self._busy_with(graph):
                compiled = original(module, inputs, *rest, **options)
            graphs[id(compiled)] = graph
            return compiled

        @around(compile_fx.CompiledFxGraph, "__call__")
        def _call(original: Callable[..., Any], compiled: Any, inputs: Any) -> Any:
            graph = graphs.get(id(compiled))
            if graph is None:
                return original(compiled, inputs)
            graph.note_call(inputs, first_is_known=False)
            with self._busy_with(graph):
                written = compiled.mutated_input_idxs
                if graph.calls == 1:
                    graph.keeper.note_overwritten([*written, *graph.keeper.overwritten], inputs)
                return graph.run(lambda: original(compiled, inputs), inputs, written)
