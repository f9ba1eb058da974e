"""Saves each graph and each call that a process compiles into a bundle, before it can crash."""

import collections
import contextlib
import dataclasses
import functools
import json
import os
import shlex
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch._subclasses import FakeTensor

from ..base.patching import around, in_place_of
from ..base.protocol import Json
from ..hooks import ending, tests
from ..ir.encode import Provenance
from ..symptoms import compiles, log
from . import calls
from .activity import Activity
from .outer_calls import OuterCalls
from .saved import SavedGraph, steers_control
from .snapshots import Snapshots
from .store import Store


@dataclasses.dataclass
class Options:
    call: int = 1  # Which call of each graph has its inputs saved.
    # With this, each call is compared with eager, and the first wrong one is saved.
    tolerance: float | None = None
    # In bytes. It is given for a record, whose host nothing else watches and must not be slowed.
    record_limit: int = 0


class Capture:
    def __init__(self, folder: Path, provenance: Provenance, options: Options) -> None:
        self.folder = folder
        self.provenance = provenance
        self.options = options
        self.is_on = True
        self.store = Store(folder, options.record_limit)
        self.outer_calls = OuterCalls(self)
        self._steady: set[SavedGraph] = set()
        self._start()
        os.register_at_fork(after_in_child=self._start)

    def _start(self) -> None:
        self._count = 0
        self._latest: SavedGraph | None = None  # Of the torch-level graphs.
        self._steps: collections.Counter[Any] = collections.Counter()
        self._thread = threading.local()
        self._has_told = False
        self._symptoms = log.Log()
        self._unsettle()
        self.outer_calls.start()
        for name in ("process", "activity", "snapshots", "_log"):
            vars(self).pop(name, None)

    def _unsettle(self) -> None:
        while self._steady:
            self._steady.pop().steady = None

    @functools.cached_property
    def process(self) -> str:
        """Its name in the bundle. A process that never compiles leaves nothing there."""
        name = f"{os.getpid():07}"
        if self.options.record_limit:
            # Ranks on several machines, and a container's restarts, may have one number.
            name += "-" + os.urandom(3).hex()
            ending.report_to(str(self.folder / "processes"), is_kept=True)
        ending.report_compiling(name, lambda error: self.snapshots.note_uncaught(error))
        return name

    @functools.cached_property
    def activity(self) -> Activity:
        return Activity(self.folder / "activity" / self.process)

    @functools.cached_property
    def snapshots(self) -> Snapshots:
        return Snapshots(self.store, self.process)

    @functools.cached_property
    def _log(self) -> calls.CallLog:
        return calls.CallLog(self.folder / "graphs" / f"{self.process}.calls")

    def give_up(self, error: Exception) -> None:
        if self.options.record_limit and self.is_on:
            self.is_on, self.store.is_closed = False, True
            self._unsettle()
            with contextlib.suppress(Exception):
                print(f"fxreduce: recording in {self.folder} stops: {error}", file=sys.stderr)

    @contextlib.contextmanager
    def guarded(self) -> Iterator[None]:
        """The program must never notice an error of ours."""
        try:
            yield
        except Exception as error:
            self.give_up(error)

    def note_failure(self, snapshot: str, error: BaseException, **facts: Any) -> None:
        self.snapshots.note_failure(snapshot, error, **facts)
        is_news = facts["from_compiler"] and not self._has_told and not tests.current()
        if self.options.record_limit and is_news:
            self._has_told = True
            command = f"fxreduce minify -o out {shlex.quote(str(self.folder))}"
            print(f"fxreduce: a compiled call has failed. To reduce it: {command}", file=sys.stderr)

    def write_graph(self, name: str, data: Json) -> None:
        with self.guarded():
            self.store.write(f"graphs/{name}.json", json.dumps(data).encode())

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

    def save(self, value: torch.Tensor) -> Json:
        storage = value.untyped_storage()
        saved: Json = {"id": str(storage._cdata)}
        if isinstance(value, FakeTensor) or value.is_meta:
            return saved
        name = self.store.save_tensor(value)
        return saved | ({"bytes": storage.nbytes(), "path": name} if name else {})

    def _new(self, parent: SavedGraph | None, label: str, is_aten: bool) -> SavedGraph:
        self._count += 1
        above = parent.name if parent else "-" * is_aten
        graph = SavedGraph(self, f"{self.process}-{self._count:04}", above, label)
        graph.function = parent and parent.function
        graph.snapshot = parent.snapshot if parent else self.outer_calls.snapshot()
        return graph

    def _busy_with(self, graph: SavedGraph, work: Callable[[], Any]) -> Any:
        running = self.outer_calls.running
        self.activity.calls, self.activity.in_call = self.outer_calls.count, int(bool(running))
        self.activity.begin(graph.name, graph.calls, running and running.snapshot or graph.snapshot)
        raised = False
        try:
            return work()
        except Exception as error:
            if raised := not steers_control(error):
                graph.note_raised(error)
                self._note_backward_failure(graph, error)
            raise
        finally:
            self.activity.end(graph.name, raised)
            is_logged = graph.asks_for_cuda_graphs() and graph.calls <= calls.MOST_CALLS
            if self.options.record_limit and self.is_on and graph.calls > 2 and not is_logged:
                graph.steady = self.activity.texts_for(graph.name)
                self._steady.add(graph)

    def _call_steadily(self, graph: SavedGraph, function: Any, args: Any) -> Any:
        """A record must add next to nothing to a step, so this does only what a failure needs."""
        assert graph.steady
        graph.calls += 1
        self.activity.show(graph.steady[0])
        try:
            return function(*args)
        except Exception as error:
            if not steers_control(error):
                graph.note_raised(error)
                self._note_backward_failure(graph, error)
                self.outer_calls.note_raised(error)
            raise
        finally:
            self.activity.show(graph.steady[1])

    def _note_backward_failure(self, graph: SavedGraph, error: Exception) -> None:
        """Within a call, Inductor only tries a backward graph early, and tries it again later."""
        if graph.snapshot and not self.outer_calls.running:
            with self.guarded():
                if self.snapshots.is_news(error):
                    self.note_failure(graph.snapshot, error, from_compiler=True, in_backward=True)

    def _describe_graph(self, output: Any, module: Any, rest: Any) -> SavedGraph:
        graph = self._latest = self._new(None, "after Dynamo", is_aten=False)
        graph.function = id(output.root_tx.f_code)
        compiler = output.compiler_fn
        backend = getattr(compiler, "_compiler_name", None) or "inductor"
        options = getattr(compiler, "config", None)
        # DDP puts a backend of its own in place of the user's.
        running = self.outer_calls.running
        if running and torch.nn.parallel.DistributedDataParallel._active_ddp_module is not None:
            asked = running.options.get("backend", "inductor")
            backend = asked if isinstance(asked, str) else backend
            options = running.options.get("options")
        context = {"level": "torch", "backend": "dynamo" if backend == "eager" else backend}
        context |= dict.fromkeys(("grad", "backward"), torch.is_grad_enabled())
        inputs = rest[0] if rest else output.example_inputs()
        graph.describe(module, inputs, context, options if isinstance(options, dict) else {})
        if graph.asks_for_cuda_graphs():
            self._log.add_graph(graph.name, module)
        self.activity.end(graph.name)  # Its file is made here, where that may fail.
        return graph

    def _call_graph(self, graph: SavedGraph, run: Callable[[], Any], args: Any) -> Any:
        graph.note_call(args, first_is_known=True)
        self._latest = graph
        self._steps[graph.function] += 1
        self._log.before_call(graph.name, args)
        try:
            with graph.keeper.learning(args) if graph.calls == 1 else contextlib.nullcontext():
                results = self._busy_with(graph, lambda: graph.run(run, args, ()))
        except Exception as error:
            if not steers_control(error):
                self.outer_calls.note_raised(error)
            raise
        self._log.after_call(graph.name, results)
        return results

    def _note_symptoms(self, facts: compiles.Compile) -> None:
        running = self.outer_calls.running
        call = {"snapshot": running.snapshot if running else "", "call": self.outer_calls.count}
        with self.guarded():
            if self.is_on and not tests.current() and self._symptoms.add(facts, **call):
                text = json.dumps(self._symptoms.occurrences(), ensure_ascii=False)
                self.store.write(f"graphs/{self.process}.symptoms", text.encode(errors="replace"))

    def watch_compiles(self, dynamo: Any) -> None:
        # Saving a call or a tensor is no part of a compile.
        compiles.watch(self._note_symptoms, False, lambda: time.process_time() - self.store.seconds)
        self.outer_calls.watch(dynamo.eval_frame)

    def watch_dynamo(self) -> None:
        from torch._dynamo.output_graph import OutputGraph

        @around(OutputGraph, "call_user_compiler")
        def _compile(original: Callable[..., Any], output: Any, module: Any, *rest: Any) -> Any:
            graph = None
            with self.guarded():
                graph = self._describe_graph(output, module, rest) if self.is_on else None
            if graph is None:
                return original(output, module, *rest)
            compiled = self._busy_with(graph, lambda: original(output, module, *rest))

            @in_place_of(compiled)
            def call(*args: Any, **kwargs: Any) -> Any:
                is_due = time.perf_counter() >= graph.next_look
                if graph.steady and not kwargs and (graph.looks_afterwards or not is_due):
                    self._steps[graph.function] += 1
                    results = self._call_steadily(graph, compiled, args)
                    if is_due:
                        graph.look_for_nan(results, [(graph, args)], time.perf_counter())
                    return results
                if not self.is_on or not self._has_activity():
                    return compiled(*args, **kwargs)
                return self._call_graph(graph, lambda: compiled(*args, **kwargs), args)

            return call

    def _has_activity(self) -> bool:
        """A forked child calls graphs that its parent has compiled, and needs files of its own."""
        if "activity" not in vars(self):
            with self.guarded():
                self.activity.note_compiling(0)
        return "activity" in vars(self)

    def _describe_aten(self, parent: Any, module: Any, inputs: Any, options: Json) -> SavedGraph:
        from torch._inductor import utils

        role = next((r for r in ("backward", "inference") if options.get(f"is_{r}")), "")
        graph = self._new(parent, f"{role or 'forward'}, after AOTAutograd", is_aten=True)
        graph.describe(module, inputs, {"level": "aten", "role": role}, {})
        graph.note_promises(module, options)
        if role == "backward":
            graph.keeper.frees_inputs = True
            donated = getattr(utils, "get_donated_idxs", lambda: range(len(inputs)))()
            graph.keeper.overwritten.update(donated or ())
        self.activity.end(graph.name)
        return graph

    def watch_inductor(self) -> None:
        from torch._inductor import compile_fx

        graphs: dict[int, SavedGraph] = {}
        parents: dict[Any, SavedGraph | None] = {}

        @around(compile_fx, "_compile_fx_inner")
        def _compile(
            original: Callable[..., Any], module: Any, inputs: Any, *rest: Any, **options: Any
        ) -> Any:
            graph = None
            with self.guarded():
                # A backward graph is compiled long after its parent, but has its forward's number.
                parent = parents.setdefault(options.get("graph_id"), self._latest)
                graph = self._describe_aten(parent, module, inputs, options) if self.is_on else None
            if graph is None:
                return original(module, inputs, *rest, **options)
            compiled = self._busy_with(graph, lambda: original(module, inputs, *rest, **options))
            graphs[id(compiled)] = graph
            return compiled

        @around(compile_fx.CompiledFxGraph, "__call__")
        def _call(original: Callable[..., Any], compiled: Any, inputs: Any) -> Any:
            graph = graphs.get(id(compiled))
            if graph and graph.steady and time.perf_counter() < graph.next_look:
                if graph.keeper.frees_inputs:
                    return self._call_steadily(graph, original, (compiled, inputs))
                return original(compiled, inputs)  # The graph around it is watched.
            if graph is None or not self.is_on or not self._has_activity():
                return original(compiled, inputs)
            graph.note_call(inputs, first_is_known=False)
            written = compiled.mutated_input_idxs
            if graph.calls == 1:
                graph.keeper.note_overwritten([*written, *graph.keeper.overwritten], inputs)
            run = functools.partial(original, compiled, inputs)
            return self._busy_with(graph, functools.partial(graph.run, run, inputs, written))
