"""Notes how a program comes by the outputs of graphs: returned, cached or handed to a library."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from ..base.patching import around
from .events import place, user_frames
from .lifetimes import Lifetimes
from .outputs import output_nodes, source_of


def watch_dynamo(lifetimes: Lifetimes) -> None:
    from torch._dynamo.output_graph import OutputGraph

    @around(OutputGraph, "call_user_compiler")
    def _compile(original: Callable[..., Any], output: Any, module: Any, *rest: Any) -> Any:
        stored = _stored_by_side_effect(output)
        handles = [
            ("cache", source_of(node)) if getattr(node, "name", "") in stored else ("reference", "")
            for node in output_nodes(module)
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

        backend = output.compiler_fn
        by_name = getattr(backend, "compiler_name", None) == "cudagraphs"
        return call if by_name or hasattr(backend, "config") else compiled


def watch_handovers(lifetimes: Lifetimes) -> None:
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
