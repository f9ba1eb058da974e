"""Finds the graphs that torch would give to CUDA graph trees, and gives them to the model instead.

On a GPU torch decides, and the model takes the place of its tree manager. On a CPU Inductor's
decision is imitated.
"""

import ctypes
import dataclasses
import functools
import sys
import types
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import fx

from ..base.patching import around
from . import handles, outputs
from .generations import CPU, Generations, Graph
from .lifetimes import Lifetimes

_CLONING = "cudagraph_trees_generation_cloning"
# These ask for the manager only to tell it of a backward pass that has no CUDA graph.
_SKIP_BACKWARD = (
    "torch._inductor.compile_fx",
    "torch._inductor.output_code",
    "torch._inductor.codecache",
    "torch._dynamo.backends.cudagraphs",
)


@dataclasses.dataclass
class _Compiled:
    """One function from Inductor."""

    sources: list[str]
    clonable: list[int]
    as_if: Graph | None = None
    capture_sizes: Collection[Any] | None = None


def _role(options: dict[str, Any]) -> str:
    return next(
        (role for role in ("backward", "inference") if options.get(f"is_{role}")), "forward"
    )


def _recorded(static: Sequence[int], options: dict[str, Any], alone: bool = False) -> Graph:
    return Graph(
        _role(options),
        options["device_index"],
        [outputs.source_in(trace) for trace in options.get("stack_traces") or ()],
        mutated=[i for i in options.get("mutated_input_idxs", ()) if i not in static],
        cloned=() if options["is_backward"] else options.get("user_visible_output_idxs", ()),
        alone=alone,
    )


def _pooled_sources(module: fx.GraphModule, inputs: Any) -> list[str | None] | None:
    """`Graph.sources` for a graph on the CPU, or None if a GPU would run it with no CUDA graph."""
    from torch._inductor import config

    partitioned = getattr(config, "graph_partition", False)
    dynamic = any(isinstance(value, torch.SymInt) for value in inputs)
    if dynamic and config.triton.cudagraph_skip_dynamic_graphs:
        return None
    if not partitioned and any(map(outputs.cannot_be_recorded, module.graph.nodes)):
        return None
    bases = map(outputs.base_of, outputs.output_nodes(module))
    sources = [None if outputs.cannot_be_recorded(n) else outputs.source_of(n) for n in bases]
    return sources if any(source is not None for source in sources) else None


def _has_capture_size(compiled: _Compiled, inputs: Any) -> bool:
    from torch._inductor import config

    sizes = getattr(config.triton, "cudagraph_capture_sizes", None)
    sizes = compiled.capture_sizes if sizes is None else sizes
    ints = tuple(value for value in inputs if isinstance(value, int))
    return sizes is None or (ints[0] if len(ints) == 1 else ints or None) in sizes


class Checker:
    def __init__(self, folder: Path, library: ctypes.CDLL) -> None:
        self._lifetimes = Lifetimes(folder, library)
        self._generations = Generations(self._lifetimes)
        self._compiled: dict[int, _Compiled] = {}
        # A forward graph shares the box that asks for CUDA graphs with its backward graph. On a CPU
        # the first then switches it off.
        self._asking: dict[int, Any] = {}
        self._lifetimes.log(started=True)

    def watch_dynamo(self) -> None:
        handles.watch_dynamo(self._lifetimes)
        handles.watch_handovers(self._lifetimes)

    def watch_trees(self, trees: types.ModuleType) -> None:
        generations = self._generations

        @around(trees, "cudagraphify")
        def _record(_original: Any, model: Any, inputs: Any, static: Any = (), **given: Any) -> Any:
            call = functools.partial(generations.call, _recorded(static, given), model)
            return call, call(inputs)

        @around(trees, "get_manager")
        def _manager(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            def running_backward() -> None:
                generations.tree(args[0]).backward_pending = False

            if sys._getframe(2).f_globals.get("__name__") in _SKIP_BACKWARD:
                return types.SimpleNamespace(set_to_running_backward=running_backward)
            return original(*args, **kwargs)

        @around(trees, "reset_cudagraph_trees")
        def _reset(original: Callable[[], None]) -> None:
            generations.reset()
            original()

    def watch_backend(self, backend: types.ModuleType) -> None:
        """Makes `backend="cudagraphs"` accept a graph that is all on the CPU."""

        def all_on_cpu(devices: Any) -> bool:
            return {device.type for device in devices} == {"cpu"}

        @around(backend, "check_multiple_devices_or_any_cpu_nodes")
        def _refusal(original: Callable[..., Any], devices: Any, *rest: Any, **options: Any) -> Any:
            return None if all_on_cpu(devices) else original(devices, *rest, **options)

        @around(backend, "get_device_index")
        def _device(original: Callable[..., Any], module: Any) -> Any:
            return CPU if all_on_cpu(backend.get_device_node_mapping(module)) else original(module)

    def watch_inductor(self) -> None:
        from torch._inductor import compile_fx, config

        @around(compile_fx, "cudagraphify")
        def _wrap(original: Any, model: Any, static_input_idxs: Any = (), **given: Any) -> Any:
            if config.triton.cudagraph_trees:
                return original(model, static_input_idxs, **given)
            graph = _recorded(static_input_idxs, given, alone=True)
            return functools.partial(self._generations.call, graph, model)

        around(compile_fx, "_compile_fx_inner")(self._compile)
        around(compile_fx.CompiledFxGraph, "__call__")(self._call)

    def _asks(self, box: Any) -> bool:
        from torch._inductor import config

        if box is None:
            return bool(config.triton.cudagraphs)
        if box:
            self._asking[id(box)] = box
        return id(box) in self._asking

    def _compile(
        self, original: Callable[..., Any], module: Any, inputs: Any, *rest: Any, **options: Any
    ) -> Any:
        from torch._inductor import config

        role, box = _role(options), options.get("cudagraphs")
        known = _Compiled(
            [outputs.source_of(outputs.base_of(node)) for node in outputs.output_nodes(module)],
            outputs.user_visible(module)
            if hasattr(config.triton, _CLONING)
            and config.triton.cudagraph_trees
            and role != "backward"
            else [],
            capture_sizes=getattr(config.triton, "cudagraph_capture_sizes", None),
        )
        pooled = _pooled_sources(module, inputs) if self._asks(box) else None
        if pooled is None:
            self._asking.pop(id(box), None)
        compiled = original(module, inputs, *rest, **options)
        # For a graph with nothing to compute, Inductor returns a plain function.
        if not hasattr(compiled, "device_types"):
            return compiled
        self._compiled[id(compiled)] = known
        if pooled is not None and set(compiled.device_types) <= {"cpu"}:
            static = options.get("static_input_idxs") or ()
            known.as_if = Graph(
                role,
                CPU,
                pooled,
                mutated=[i for i in compiled.mutated_input_idxs if i not in static],
                cloned=known.clonable if getattr(config.triton, _CLONING, None) else (),
                alone=not config.triton.cudagraph_trees,
            )
        return compiled

    def _call(self, original: Callable[..., Any], compiled: Any, inputs: Any) -> Any:
        lifetimes, generations = self._lifetimes, self._generations
        known = self._compiled.get(id(compiled))
        before, pooled = lifetimes.calls, generations.pooled(inputs)
        if known and known.as_if and _has_capture_size(known, inputs):
            results = generations.call(known.as_if, functools.partial(original, compiled), inputs)
        else:
            results = original(compiled, inputs)
        if lifetimes.calls == before:
            generations.read(pooled)
        elif known:
            for position, (value, source) in enumerate(zip(results, known.sources)):
                if (block := lifetimes.of(value)) and block.call > before:
                    block.produced_at = source or block.produced_at
                    block.clonable |= position in known.clonable
        return results
