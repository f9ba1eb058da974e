"""What a run that tests a workaround has found, besides how it ends.

minifier/workaround reads `found` as the job's answer.
"""

import contextlib
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from ..base.patching import around, in_place_of
from ..base.protocol import Json
from ..eager.plain import is_plain
from ..snapshot import copies, saving
from .compilers import Compilation, Listener

found: Json = {}
wrong: list[str] = []  # How compiled code has differed from eager.

_MOST_CALLS = 32


def count_ops() -> None:
    """From now on, counts the ops that run in compiled graphs."""
    found["ops_run"] = 0

    def holds_tensor(node: Any) -> bool:
        return torch.is_tensor(getattr(node, "meta", {}).get("example_value"))

    def is_op(node: Any) -> bool:
        gives_tensor = any(map(torch.is_tensor, tree_leaves(node.meta.get("example_value"))))
        unpacks = node.target is operator.getitem and not holds_tensor(node.args[0])
        return node.op.startswith("call") and gives_tensor and not unpacks

    def ops_of(node: Any, module: Any) -> int:
        """A higher-order op stands for its first body, such as the forward of a Function."""
        held = (
            operator.attrgetter(x.target)(module)
            for x in node.all_input_nodes
            if x.op == "get_attr"
        )
        body = next((x for x in held if isinstance(x, torch.fx.GraphModule)), None)
        return sum(ops_of(x, body) for x in body.graph.nodes) if body else is_op(node)

    @around(torch._dynamo.output_graph.OutputGraph, "call_user_compiler")
    def _compile(original: Callable[..., Any], output: Any, module: Any, *rest: Any) -> Any:
        count = sum(ops_of(node, module) for node in module.graph.nodes)
        compiled = original(output, module, *rest)

        @in_place_of(compiled)
        def call(*args: Any, **kwargs: Any) -> Any:
            found["ops_run"] += count
            return compiled(*args, **kwargs)

        return call


class Fingerprint(Listener):
    """Sums up what a run computes, so that two runs can be told apart."""

    def __init__(self) -> None:
        found.update(sums={}, writes_arguments=False)
        self._calls = 0

    def _add_tensor(self, name: str, x: torch.Tensor) -> None:
        flat = (x.abs() if x.is_complex() else x).flatten().double().nan_to_num(1e3, 2e3, 3e3)
        weights = torch.linspace(1, 2, len(flat), device=x.device).double()
        sums = [float(flat @ weights), float(flat.abs().sum())]
        found["sums"][f"{name} {x.dtype} {[*x.shape]}"] = sums

    def _add(self, name: str, value: Any, with_numbers: bool = False) -> None:
        with contextlib.suppress(Exception), torch.no_grad():
            for path, x in copies.leaves(getattr(value, "_orig_mod", value), name):
                if with_numbers and isinstance(x, int | float):
                    self._add_tensor(path, torch.tensor(float(x), device="cpu"))
                elif is_plain(x):
                    self._add_tensor(path, x)
                    if x.is_leaf and x.grad is not None:
                        self._add_tensor(f"{path}.grad", x.grad)

    def add_variables(self, variables: dict[str, Any]) -> None:
        for name, value in variables.items():
            if isinstance(value, torch.Tensor | torch.nn.Module):
                self._add(name, value)

    def _versions(self) -> list[int]:
        tensors = filter(torch.is_tensor, tree_leaves(self._call[1:]))
        return [0 if x.is_inference() else x._version for x in tensors]

    def enter(self, compilation: Compilation, args: Any, kwargs: Any) -> None:
        self._calls += 1
        self._call = compilation.target, args, kwargs
        self._before = self._versions()

    def returned(self, result: Any) -> None:
        found["writes_arguments"] |= self._versions() != self._before
        if self._calls <= _MOST_CALLS:
            target = self._call[0]
            # A function's state is in its cells and globals. A number there may become a tensor.
            if not isinstance(target, torch.nn.Module):
                with contextlib.suppress(Exception):
                    target = [x for x in saving.tensors_in(target) if x.dim()]
            self._add(f"call {self._calls}", (target, *self._call[1:]))
            self._add(f"result {self._calls}", result, with_numbers=True)
