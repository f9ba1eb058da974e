"""Logs what a program does between its CUDA graphs: calls, marks, backward passes and drops.

harness/cudagraph/calls.cpp makes a scenario of the log.
"""

import contextlib
import dataclasses
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import fx
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._pytree import tree_leaves

from ..base.protocol import Json
from ..ir import encode

# Warm-up, recording and replay all come within the first few steps.
MOST_CALLS = 64


def _like(value: Any) -> Json:
    """What it takes to make up such a tensor."""
    return {
        "shape": [encode.hint(size) for size in value.shape],
        "dtype": str(value.dtype).removeprefix("torch."),
        "on_cpu": value.device.type == "cpu" and torch.cuda.is_initialized(),
    }


def _identity(value: torch.Tensor) -> tuple[Any, ...]:
    storage = StorageWeakRef(value.untyped_storage())
    return storage, value.dtype, value.shape, value.stride(), value.storage_offset()


@dataclasses.dataclass
class _Output:
    name: str
    call: int


class CallLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._calls = self._marks = 0
        self._static: dict[str, list[bool]] = {}
        self._inputs: dict[tuple[Any, ...], int] = {}
        self._held: dict[tuple[Any, ...], _Output] = {}
        self._awaiting_backward: set[int] = set()

    def _log(self, **event: Any) -> None:
        with self._path.open("a") as file:
            file.write(json.dumps(event) + "\n")

    @contextlib.contextmanager
    def _logging(self) -> Iterator[None]:
        """The log ends at what it cannot describe. The program must never notice."""
        try:
            with torch._C.DisableTorchFunction():
                yield
        except Exception:
            self._calls = MOST_CALLS + 1

    def add_graph(self, name: str, module: fx.GraphModule) -> None:
        if self._calls >= MOST_CALLS:
            return
        with self._logging():
            nodes = module.graph.nodes
            values = {node.name: node.meta.get("example_value") for node in nodes}
            self._log(
                graph=name, values={n: _like(x) for n, x in values.items() if torch.is_tensor(x)}
            )
            self._static[name] = [
                bool(node.meta.get("tensor_dict", {}).get("_dynamo_static_input_type"))
                for node in nodes
                if node.op == "placeholder"
            ]

    def _argument(self, value: Any, static: bool) -> Json:
        if not isinstance(value, torch.Tensor):
            return {"scalar": encode.argument(value)}
        identity = _identity(value)
        if identity in self._held:
            return {"held": self._held[identity].name}
        kept = "buffer" if static else "fresh"
        integers = not (value.is_floating_point() or value.is_complex()) and value.numel()
        return _like(value) | {
            "input": self._inputs.setdefault(identity, len(self._inputs)),
            "kind": "parameter" if isinstance(value, torch.nn.Parameter) else kept,
            "below": max(int(value.max()) + 1, 1) if integers else 0,
        }

    def before_call(self, name: str, args: Any) -> None:
        if name not in self._static:
            return
        self._calls += 1
        if self._calls > MOST_CALLS:
            return
        with self._logging():
            for identity, output in list(self._held.items()):
                if identity[0].expired() and output.call not in self._awaiting_backward:
                    self._log(drop=self._held.pop(identity).name)
            trees = sys.modules.get("torch._inductor.cudagraph_trees")
            if trees and trees.MarkStepBox.mark_step_counter != self._marks:
                self._marks = trees.MarkStepBox.mark_step_counter
                self._log(mark=True)
            described = [self._argument(*pair) for pair in zip(args, self._static[name])]
            self._log(call=name, args=described, grad=torch.is_grad_enabled())

    def after_call(self, name: str, results: Any) -> None:
        if name not in self._static or self._calls > MOST_CALLS:
            return
        call = self._calls
        with self._logging():
            names: list[str] = []
            for value in filter(torch.is_tensor, tree_leaves(results)):
                names.append(f"out{call}_{len(names)}")
                self._held[_identity(value)] = _Output(names[-1], call)
                if value.grad_fn and call not in self._awaiting_backward:
                    self._awaiting_backward.add(call)
                    value.grad_fn.register_prehook(lambda _, n=names[-1]: self._backward(call, n))
            self._log(outs=names)

    def _backward(self, call: int, root: str) -> None:
        self._awaiting_backward.discard(call)
        if self._calls <= MOST_CALLS:
            with self._logging():
                self._log(backward=root)
