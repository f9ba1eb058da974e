"""Traces an FX node back to the user's source, and to the Dynamo node that it came from."""

import functools
import os
import re

import torch
from torch import fx

_FRAME = re.compile(r'File "([^"]*)", line (\d+), in [^\n]*\n\s*([^\n]*)')
_TORCH = os.path.dirname(torch.__file__) + os.sep


@functools.lru_cache(maxsize=4096)
def _source(stack_trace: str) -> str:
    frames = _FRAME.findall(stack_trace)
    own = [frame for frame in frames if not frame[0].startswith(_TORCH)] or frames
    return "{}:{}: {}".format(*own[-1]) if own else ""


def _origin(node: fx.Node) -> str:
    name, parents = "", node.meta.get("from_node")
    while parents:
        if isinstance(parents[0], tuple):
            return str(parents[0][0])
        name, parents = parents[0].name, parents[0].from_node
    return name


def line_of(node: fx.Node) -> str:
    """`file:line`, or nothing."""
    return _source(node.meta.get("stack_trace") or "").partition(": ")[0]


def of_node(node: fx.Node) -> tuple[str, str]:
    return _source(node.meta.get("stack_trace") or ""), _origin(node)
