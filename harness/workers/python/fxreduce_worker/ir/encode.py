"""Writes torch's values and FX graphs in the IR's JSON form."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import fx

from ..base.protocol import Json

# Gives a storage's `id`, and its `path` and `offset` if its bytes were saved.
SaveStorage = Callable[[torch.Tensor], Json]
# Gives a node's source line, and the torch-level node that it came from.
Provenance = Callable[[fx.Node], tuple[str, str]]


class NotDataError(Exception):
    """A value has no form in the IR."""


def hint(size: Any) -> Any:
    """The concrete value of a size, without making torch guard on it."""
    if not isinstance(size, (torch.SymInt, torch.SymFloat, torch.SymBool)):
        return size
    if size.node.is_nested_int():
        # The ragged size of a nested tensor is a label, which an ATen graph only passes along.
        return 1
    return 8 if size.node.hint is None else size.node.hint


def is_symbolic(size: Any) -> bool:
    return isinstance(size, torch.SymInt) and not size.node.expr.is_number


def symbolic_dims(value: Any) -> list[int]:
    sizes = value.shape if isinstance(value, torch.Tensor) else ()
    return [dim for dim, size in enumerate(sizes) if is_symbolic(size)]


def argument(value: Any, refer: Callable[[fx.Node], Any] | None = None) -> Any:
    def each(items: Any) -> list[Any]:
        return [argument(item, refer) for item in items]

    if isinstance(value, fx.Node) and refer:
        return refer(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else {"float": str(float(value))}
    if value is None or isinstance(value, (int, str)):
        return value
    if isinstance(value, list):
        return each(value)
    if isinstance(value, tuple):
        return {"tuple": each(value)}
    if isinstance(value, dict):
        return {"dict": each(part for pair in value.items() for part in pair)}
    if isinstance(value, slice):
        return {"slice": each((value.start, value.stop, value.step))}
    if isinstance(value, complex):
        return {"complex": each((value.real, value.imag))}
    if isinstance(value, torch.device):
        return {"device": str(value)}
    if value is ... or isinstance(value, (torch.dtype, torch.layout, torch.memory_format)):
        return {"name": str(value)}
    if isinstance(value, torch._ops.OperatorBase):
        return {"name": _function_name(value)}
    raise NotDataError(f"a {type(value).__name__} is not plain data")


def tensor(value: torch.Tensor, save: SaveStorage, dynamic: list[int]) -> Json:
    subclass = torch.utils._python_dispatch.is_traceable_wrapper_subclass(value)
    if subclass or value.layout != torch.strided or value.is_nested or value.is_quantized:
        raise NotDataError(f"a {type(value).__name__} with layout {value.layout} is not plain data")
    sizes = [hint(size) for size in value.shape]
    strides = [hint(stride) for stride in value.stride()]
    offset = hint(value.storage_offset())
    reach = offset + 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides))
    storage = {"bytes": reach * value.element_size() if all(sizes) else 0}
    zero = value._is_zerotensor()
    return {
        "dtype": str(value.dtype).removeprefix("torch."),
        "device": str(value.device),
        "sizes": sizes,
        "strides": strides,
        "offset": offset,
        "dynamic": dynamic,
        "requires_grad": value.requires_grad,
        "leaf": value.is_leaf,
        "zero": zero,
        "conj": value.is_conj(),
        "neg": value.is_neg(),
        "storage": storage | ({"id": f"zero{id(value)}"} if zero else save(value)),
    }


def _function_name(function: Any) -> str:
    if isinstance(function, torch._ops.HigherOrderOperator):
        return f"torch.ops.higher_order.{function.name()}"
    if isinstance(function, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
        return f"torch.ops.{function}"
    module = (getattr(function, "__module__", None) or "").removeprefix("_")
    if module in ("operator", "math", "builtins"):
        return f"{module}.{function.__name__}"
    name = getattr(function, "__name__", "")
    if name == "_get_data_attr":
        return "attribute.data"
    if getattr(torch.Tensor, name, None) is function:
        return f".{name}"
    for public in (torch, torch.nn.functional):
        if getattr(public, name, None) is function:
            return f"{public.__name__}.{name}"
    return str(fx.node._get_qualified_name(function))


def _is_old_constructor(function: Any) -> bool:
    """torch.LongTensor and its kin are not allowed as they are, since they also take addresses."""
    return function is torch.Tensor or (function in torch._tensor_classes and not function.is_cuda)


class GraphEncoder:
    """Encodes a graph with its constants and sub-graphs. Its arguments are left without values."""

    def __init__(self, save: SaveStorage, provenance: Provenance) -> None:
        self._save = save
        self._provenance = provenance
        self._bodies: list[Json] = []

    def encode(self, module: fx.GraphModule) -> Json:
        return self._graph(module) | {"bodies": self._bodies}

    def _graph(self, module: fx.GraphModule) -> Json:
        graph: Json = {"inputs": [], "nodes": []}
        bodies: dict[fx.Node, str] = {}

        def refer(node: fx.Node) -> Json:
            return {"body": bodies[node]} if node in bodies else {"ref": node.name}

        for node in module.graph.nodes:
            if node.op == "placeholder":
                graph["inputs"].append({"name": node.name})
            elif node.op == "output":
                graph["single_output"] = not isinstance(node.args[0], (list, tuple))
                outputs = node.args[:1] if graph["single_output"] else node.args[0]
                graph["outputs"] = argument(list(outputs), refer)
            elif node.target is torch.autograd.function.FunctionCtx and not node.users:
                continue  # torch 2.5 leaves one beside each custom Function.
            elif node.target is torch._C._log_api_usage_once:
                continue  # Making a module leaves one, which only counts that.
            elif node.op != "get_attr":
                graph["nodes"].append(self._call(node, refer))
            elif isinstance(held := _attribute(module, node.target), fx.GraphModule):
                body = self._graph(held)
                bodies[node] = body["name"] = f"body{len(self._bodies)}"
                self._bodies.append(body)
            elif isinstance(held, torch.Tensor):
                value = tensor(held, self._save, [])
                graph["inputs"].append({"name": node.name, "role": "constant", "tensor": value})
            else:
                raise NotDataError(f"the attribute {node.target} is not plain data")
        return graph

    def _call(self, node: fx.Node, refer: Callable[[fx.Node], Any]) -> Json:
        args, kwargs = list(node.args), dict(node.kwargs)
        if node.op == "call_module":
            raise NotDataError(f"the module {node.target} was not inlined")
        if node.op == "call_method":
            target = f".{node.target}"
        elif node.target is getattr:
            target = f"attribute.{args.pop()}"
        elif _is_old_constructor(node.target) and args and isinstance(args[0], list):
            target, kwargs["dtype"] = "torch.tensor", node.meta["example_value"].dtype
        else:
            target = _function_name(node.target)
        source, origin = self._provenance(node)
        return {
            "name": node.name,
            "target": target,
            "args": argument(args, refer),
            "kwargs": [[key, argument(value, refer)] for key, value in kwargs.items()],
            "source": source,
            "origin": origin,
        }


def _attribute(owner: Any, path: str) -> Any:
    for name in path.split("."):
        owner = getattr(owner, name)
    return owner
