"""What an FX graph says about its outputs: the lines that make them, and where they would live."""

import operator
from typing import Any

import torch
from torch import fx
from torch.utils._pytree import tree_leaves

from ..ir import provenance


def output_nodes(module: fx.GraphModule) -> list[Any]:
    return list(tree_leaves(list(module.graph.nodes)[-1].args[0]))


def source_of(node: Any) -> str:
    return provenance.line_of(node) if isinstance(node, fx.Node) else ""


def source_in(stack_trace: str | None) -> str:
    node = fx.Graph().placeholder("output")
    node.meta["stack_trace"] = stack_trace
    return source_of(node)


def base_of(node: Any) -> Any:
    """The node that allocates the memory which `node` is a view of."""
    while getattr(getattr(node, "target", None), "is_view", False):
        node = node.args[0]
    return node


def user_visible(module: fx.GraphModule) -> list[int]:
    """The positions of the outputs that the program gets, as against those saved for backward."""
    return list(list(module.graph.nodes)[-1].meta.get("user_visible_output_idxs", ()))


def cannot_be_recorded(node: Any) -> bool:
    """Whether a CUDA graph cannot hold this node, which then splits or skips its graph."""
    from torch._inductor import utils
    from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

    if not isinstance(node, fx.Node) or node.op != "call_function":
        return False
    if node.target is operator.getitem and cannot_be_recorded(node.args[0]):
        return True
    if node.target in (torch.ops.higher_order.cond, torch.ops.higher_order.while_loop):
        return True
    values = [v for v in tree_leaves(node.meta.get("val")) if isinstance(v, _SYMBOLIC)]
    if any(free_unbacked_symbols(value) for value in values):
        return True
    if hasattr(utils, "is_cudagraph_unsafe_fx_node"):
        return bool(utils.is_cudagraph_unsafe_fx_node(node))
    return any(tag.name == "cudagraph_unsafe" for tag in getattr(node.target, "tags", ()))


_SYMBOLIC = (torch.Tensor, torch.SymInt, torch.SymFloat, torch.SymBool)
