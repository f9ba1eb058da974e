"""Applies the generation rule of CUDA graph trees to a program, without any real CUDA graph."""

import dataclasses
import itertools
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any

import torch
from torch import fx
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._pytree import tree_leaves

from ..capture import provenance
from ..hooks.patching import around
from . import foreign_reads
from .lifetimes import Block, Lifetimes, place, user_frames


@dataclasses.dataclass
class _Graph:
    number: int
    role: str
    sources: list[str]
    # Real trees skip a graph that writes to an input, unless they own that input's memory.
    mutated: list[int]


def _output_nodes(module: fx.GraphModule) -> list[Any]:
    return list(tree_leaves(list(module.graph.nodes)[-1].args[0]))


def _source(node: Any) -> str:
    return provenance.line_of(node) if isinstance(node, fx.Node) else ""


def _base(node: Any) -> Any:
    """The node that allocates the memory which `node` is a view of."""
    while getattr(getattr(node, "target", None), "is_view", False):
        node = node.args[0]
    return node


def _storages(values: Any) -> dict[StorageWeakRef, tuple[int, torch.UntypedStorage]]:
    return {
        StorageWeakRef(x.untyped_storage()): (position, x.untyped_storage())
        for position, x in enumerate(values)
        if isinstance(x, torch.Tensor) and x.layout == torch.strided
    }


class Checker:
    def __init__(self, folder: Path) -> None:
        self._lifetimes = Lifetimes(folder)
        self._generation = 0
        self._backward_pending = False
        self._frames: list[tuple[FrameType, int]] = []
        self._lifetimes.log(started=True)

    def watch_inductor(self) -> None:
        from torch._inductor import compile_fx, config

        graphs: dict[int, _Graph] = {}
        numbers = itertools.count()
        really_graphed: list[bool] = []

        @around(compile_fx, "cudagraphify")
        def _leave_ungraphed(_original: Any, model: Any, *_: Any, **__: Any) -> Any:
            really_graphed.append(True)
            return model

        @around(compile_fx, "_compile_fx_inner")
        def _compile(
            original: Callable[..., Any], module: Any, inputs: Any, *rest: Any, **options: Any
        ) -> Any:
            sources = [_source(_base(node)) for node in _output_nodes(module)]
            role = next((r for r in ("backward", "inference") if options.get(f"is_{r}")), "forward")
            asked = config.triton.cudagraphs or options.get("graph_id") in graphed_forwards
            really_graphed.clear()
            compiled = original(module, inputs, *rest, **options)
            on_gpu = "cuda" in compiled.device_types
            static = options.get("static_input_idxs") or ()
            graphs.pop(id(compiled), None)
            if really_graphed if on_gpu else asked:
                graphed_forwards.add(options.get("graph_id"))
                mutated = [i for i in compiled.mutated_input_idxs if i not in static]
                graphs[id(compiled)] = _Graph(next(numbers), role, sources, mutated)
                self._lifetimes.log(device="cuda" if on_gpu else "cpu")
            return compiled

        graphed_forwards: set[Any] = set()

        @around(compile_fx.CompiledFxGraph, "__call__")
        def _call(original: Callable[..., Any], compiled: Any, inputs: Any) -> Any:
            graph = graphs.get(id(compiled))
            if graph and all(self._lifetimes.of(inputs[i]) for i in graph.mutated):
                return self._call_graphed(graph, lambda: original(compiled, inputs), inputs)
            self._read_inputs(inputs)
            if graph and graph.role == "backward":
                self._backward_pending = False
            return original(compiled, inputs)

        self._watch_handovers()

    def _read_inputs(self, inputs: Any) -> None:
        for value in inputs:
            if (block := self._lifetimes.of(value)) and (frames := user_frames()):
                storage = value.untyped_storage()._cdata
                self._lifetimes.use(block, value._cdata, storage, _call_site(frames), by_graph=True)

    def _starts_generation(self) -> bool:
        from torch._inductor.cudagraph_trees import CUDAGraphTreeManager as Trees

        previous, self._generation = self._generation, Trees.get_curr_generation()
        allowed = Trees.user_invoked_mark_step() or not self._backward_pending
        return bool(previous != self._generation and allowed)

    def _log_call(self, graph: _Graph, inputs: Any, starts: bool) -> None:
        frames = _outside_compiled(user_frames())[::-1]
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
            starts_generation=starts,
            stack=[place(frame) for frame in frames],
            continued=shared if same_callee else max(shared - 1, 0),
        )

    def _call_graphed(self, graph: _Graph, call: Callable[[], Any], inputs: Any) -> Any:
        lifetimes = self._lifetimes
        lifetimes.calls += 1
        starts = self._starts_generation()
        self._log_call(graph, inputs, starts)
        if starts and lifetimes.kill_all():
            foreign_reads.follow(lifetimes)
        self._read_inputs(inputs)
        given = set(_storages(inputs))
        lifetimes.paused.value, was_paused = True, getattr(lifetimes.paused, "value", False)
        try:
            outputs = call()
        finally:
            lifetimes.paused.value = was_paused
        if graph.role != "inference":
            self._backward_pending = graph.role == "forward"
        lifetimes.add(
            [
                Block(key, at, at + storage.nbytes(), lifetimes.calls, graph.sources[position])
                for key, (position, storage) in _storages(outputs).items()
                if key not in given and (at := storage.data_ptr()) and position < len(graph.sources)
            ]
        )
        return outputs

    def watch_dynamo(self) -> None:
        from torch._dynamo.output_graph import OutputGraph

        lifetimes = self._lifetimes

        @around(OutputGraph, "call_user_compiler")
        def _compile(original: Callable[..., Any], output: Any, module: Any, *rest: Any) -> Any:
            stored = _stored_by_side_effect(output)
            handles = [
                ("cache", _source(node))
                if getattr(node, "name", "") in stored
                else ("reference", "")
                for node in _output_nodes(module)
            ]
            compiled = original(output, module, *rest)

            def call(*args: Any) -> Any:
                # What AOTAutograd does to inputs and outputs is not the program's own doing.
                lifetimes.paused.value = True
                try:
                    outputs = compiled(*args)
                finally:
                    lifetimes.paused.value = False
                for value, handle in zip(tree_leaves(outputs), handles):
                    block = lifetimes.of(value)
                    if block and block.handles.get(value._cdata, ("",))[0] != "cache":
                        block.handles[value._cdata] = handle
                return outputs

            return call if hasattr(output.compiler_fn, "config") else compiled

    def _watch_handovers(self) -> None:
        lifetimes = self._lifetimes

        def exported(original: Callable[..., Any], tensor: Any, *args: Any, **kwargs: Any) -> Any:
            if (block := lifetimes.of(tensor)) and (frames := user_frames()):
                block.export = ("DLPack", place(frames[0]))
            return original(tensor, *args, **kwargs)

        def to_host(original: Callable[..., Any], tensor: Any, *args: Any, **kwargs: Any) -> Any:
            # From a GPU these would copy. On the CPU they must be made to.
            moves = original.__name__ != "to" or "cpu" in (
                *map(str, args[:1]),
                str(kwargs.get("device")),
            )
            copies = moves and lifetimes.of(tensor) and tensor.is_cpu
            return original(tensor.clone() if copies else tensor, *args, **kwargs)

        around(torch.Tensor, "__dlpack__")(exported)
        around(torch.utils.dlpack, "to_dlpack")(exported)
        for name in ("cpu", "to", "numpy"):
            around(torch.Tensor, name)(to_host)

        @around(torch.compiler, "cudagraph_mark_step_begin")
        def _mark(original: Callable[[], None]) -> None:
            lifetimes.log(mark=[place(frame) for frame in user_frames()[:1]])
            original()


def _outside_compiled(frames: list[FrameType]) -> list[FrameType]:
    """Drops the frames that Dynamo has rewritten, whose line numbers say only which function."""
    from torch._dynamo.utils import orig_code_map

    rewritten = [i for i, frame in enumerate(frames) if frame.f_code in orig_code_map]
    return frames[rewritten[-1] + 1 :] or frames if rewritten else frames


def _call_site(frames: list[FrameType]) -> str:
    return place(_outside_compiled(frames)[0])


def _stored_by_side_effect(output: Any) -> set[str]:
    """The names of the nodes that the compiled code stores in objects that outlive the call."""
    from torch._dynamo.variables import TensorVariable, VariableTracker

    effects = output.side_effects
    names: set[str] = set()

    def note(variable: Any) -> None:
        if type(variable) is TensorVariable:
            names.add(variable.proxy.node.name)

    for variable in effects._get_modified_vars():
        if variable.source is not None and "New" not in type(_mutation(variable)).__name__:
            VariableTracker.visit(note, (variable, _stored_attributes(effects, variable)))
    return names


def _mutation(variable: Any) -> Any:
    return getattr(variable, "mutation_type", None) or getattr(variable, "mutable_local", None)


def _stored_attributes(effects: Any, variable: Any) -> Any:
    stored = effects.store_attr_mutations
    return stored.get(variable) or stored.get(_mutation(variable)) or {}
