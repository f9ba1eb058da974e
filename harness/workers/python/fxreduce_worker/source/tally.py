"""What a run that tests a workaround has found, besides how it ends.

minifier/workaround reads `found` as the job's answer.
"""

import contextlib
import functools
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from ..capture import steps
from ..hooks.patching import around
from ..server.protocol import Json
from ..snapshot import saving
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

    @around(torch._dynamo.output_graph.OutputGraph, "call_user_compiler")
    def _compile(original: Callable[..., Any], output: Any, module: Any, *rest: Any) -> Any:
        count = sum(map(is_op, module.graph.nodes))
        compiled = original(output, module, *rest)

        @functools.wraps(compiled)
        def call(*args: Any, **kwargs: Any) -> Any:
            found["ops_run"] += count
            return compiled(*args, **kwargs)

        return call


class Fingerprint(Listener):
    """Sums up what an uncompiled run computes, so that two runs can be told apart."""

    def __init__(self) -> None:
        found.update(sums=[], writes_arguments=False)
        self._calls = 0

    def add(self, value: Any) -> None:
        with contextlib.suppress(Exception), torch.no_grad():
            for x in filter(steps.is_plain, saving.tensors_in(value)):
                flat = (x.abs() if x.is_complex() else x).flatten().double().nan_to_num(1, 2, 3)
                weights = torch.linspace(1, 2, len(flat), device=x.device)
                found["sums"].append([float(flat @ weights.double()), float(flat.abs().sum())])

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
            self.add((self._call, result))
