"""Finds the op that makes a graph's NaN in eager mode."""

from typing import Any

from torch import fx

from ..base.protocol import Json
from ..eager import comparing
from ..ir import decode
from .runnable import Runnable


class _Finder(fx.Interpreter):
    def __init__(self, module: fx.GraphModule) -> None:
        super().__init__(module)
        self.makers: dict[fx.Node, fx.Node] = {}  # Of each result that holds a NaN.

    def run_node(self, n: fx.Node) -> Any:
        result = super().run_node(n)
        if comparing.has_nan(result):
            earlier = (self.makers[a] for a in n.all_input_nodes if a in self.makers)
            self.makers[n] = next(earlier, n)
        return result


def origin(runnable: Runnable) -> Json | None:
    """The node that makes the NaN of an output, or that first uses it if it is in an input."""
    finder = _Finder(runnable.module)
    finder.run(*runnable.make_inputs())
    node = finder.makers.get(next(reversed(runnable.module.graph.nodes)))
    if node is None:
        return None
    in_input = node.op in ("placeholder", "get_attr")
    name = next(iter(node.users)).name if in_input else node.name
    return {"in_input": in_input, "node": decode.index_of(name) if decode.is_label(name) else None}
