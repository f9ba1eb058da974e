"""Builds FX graphs from the IR's JSON form."""

import re
from collections.abc import Callable
from typing import Any

import torch
from torch import fx

from ..base.protocol import Json
from . import targets

# By storage id and name, since sub-graphs may use the same names.
Constants = dict[tuple[str, str], Any]


def argument(data: Any, resolve: Callable[[str, str], Any] | None = None) -> Any:
    """`resolve` gives what a `ref` or a `body` stands for."""
    if isinstance(data, list):
        return [argument(item, resolve) for item in data]
    if not isinstance(data, dict):
        return data
    ((tag, content),) = data.items()
    if tag in ("ref", "body") and resolve:
        return resolve(tag, content)
    builders: dict[str, Callable[[Any], Any]] = {
        "float": float,
        "name": targets.constant,
        "device": torch.device,
        "tuple": tuple,
        "dict": lambda items: dict(zip(items[::2], items[1::2])),
        "slice": lambda items: slice(*items),
        "complex": lambda items: complex(*items),
    }
    return builders[tag](argument(content, resolve))


def index_of(label: str) -> int:
    """The position among the IR's nodes of the FX node named `label`."""
    return int(label[1:])


def is_label(name: str) -> bool:
    return bool(re.fullmatch(r"v\d+", name))


def module(graph: Json, constants: Constants, bodies: Json | None = None) -> fx.GraphModule:
    """The node at position N is named vN, so no name from a file reaches generated code."""
    if bodies is None:
        bodies = {}
        for body in graph["bodies"]:
            bodies[body["name"]] = module(body, constants, bodies)
    built = fx.Graph()
    attributes: dict[str, Any] = {}
    values: dict[str, fx.Node] = {}

    def hold(value: Any) -> fx.Node:
        name = f"held{len(attributes)}"
        attributes[name] = value
        return built.create_node("get_attr", name)

    def resolve(tag: str, name: str) -> fx.Node:
        return values[name] if tag == "ref" else hold(bodies[name])

    for position, item in enumerate(graph["inputs"]):
        if item["role"] != "constant":
            values[item["name"]] = built.placeholder(f"x{position}")
    for item in graph["inputs"]:
        if item["role"] == "constant":
            values[item["name"]] = hold(constants[item["tensor"]["storage"]["id"], item["name"]])
    for position, node in enumerate(graph["nodes"]):
        values[node["name"]] = _call(built, f"v{position}", node, resolve)
    outputs = argument(graph["outputs"], resolve)
    built.output(outputs[0] if graph["single_output"] else tuple(outputs))
    return fx.GraphModule(attributes, built)


def _call(graph: fx.Graph, name: str, node: Json, resolve: Callable[[str, str], Any]) -> fx.Node:
    args = tuple(argument(node["args"], resolve))
    kwargs = {key: argument(value, resolve) for key, value in node["kwargs"]}
    owner, _, leaf = node["target"].rpartition(".")
    if not owner:
        call = graph.create_node("call_method", targets.method(leaf), args, kwargs, name)
    elif owner == "attribute":
        call = graph.create_node("call_function", getattr, (*args, leaf), {}, name)
    else:
        function = targets.function(node["target"])
        call = graph.create_node("call_function", function, args, kwargs, name)
    call.meta["stack_trace"] = f'File "graph", line 1, in forward\n    {name} = {leaf}()'
    return call
