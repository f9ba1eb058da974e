"""A graph of the IR with its context, made runnable in this process."""

import contextlib
import functools
import importlib.util
import os
import sys
from pathlib import Path
from typing import Any

import torch

from ..base import channel
from ..base.protocol import Json
from ..ir import decode, modes, targets, tensors
from ..repro import portable


class Runnable:
    def __init__(self, program: Json, stack: contextlib.ExitStack) -> None:
        """Puts this process in the graph's context, until `stack` is closed."""
        self.graph: Json = program["graph"]
        self.context: Json = program["context"]
        # Settings that this version of torch lacks. A repro.py that set them would fail.
        self.unknown_config: list[str] = []
        self._enter_context(stack)
        held = [
            item
            for graph in (self.graph, *self.graph["bodies"])
            for item in graph["inputs"]
            if item["role"] == "constant"
        ]
        keys = [(item["tensor"]["storage"]["id"], item["name"]) for item in held]
        self.constants = list(zip(held, tensors.build(held)))
        self.module = decode.module(self.graph, dict(zip(keys, (v for _, v in self.constants))))
        self.arguments = [item for item in self.graph["inputs"] if item["role"] != "constant"]

    def make_inputs(self) -> list[Any]:
        return tensors.build(self.arguments, may_map=not self.context["guard_memory"])

    def is_dynamic(self) -> bool:
        return any(
            item["tensor"]["dynamic"] if "tensor" in item else type(item["scalar"]) is int
            for item in self.arguments
        )

    def _enter_context(self, stack: contextlib.ExitStack) -> None:
        context = self.context
        if context.get("trusted"):
            targets.trust()
        if context["guard_memory"]:
            portable.guard_memory(context["guard_reads"])
        for key, value in context["config"].items():
            if not set_config(key, decode.argument(value)):
                self.unknown_config.append(key)
        if context["groups"]:
            portable.fake_process_groups(context["groups"])
        if context["kernels"]:
            _define_kernels(context["kernels"])
        torch.manual_seed(context["seed"])
        stack.enter_context(torch.set_grad_enabled(context["grad"]))
        modes.enter(context, stack)


def set_config(key: str, value: Any) -> bool:
    """Returns whether this torch has the setting."""
    *path, name = key.split(".")
    try:
        owner = functools.reduce(getattr, path[1:], torch)
        setattr(owner, name, value)
        # From torch 2.12 on, that holds only in this thread. The program may compile in another.
        start, _, rest = key.partition(".config.")
        entry = getattr(sys.modules.get(f"{start}.config"), "_config", {}).get(rest)
        if entry and hasattr(getattr(entry, "user_override", None), "reset"):
            entry.default = value
    except AttributeError:
        return False
    return True


def _define_kernels(source: str) -> None:
    """Runs code that the user allowed. Triton reads a kernel's source back, so it needs a file."""
    if importlib.util.find_spec("triton") is None:
        raise channel.UnsupportedError(
            "the graph calls Triton kernels, and triton is not installed"
        )
    folder = os.environ["FXREDUCE_JOB"]
    imports = "import torch, triton, triton.language as tl\n"
    Path(folder, "fxreduce_kernels.py").write_text(imports + source)
    sys.path.append(folder)
    importlib.import_module("torch._higher_order_ops.triton_kernel_wrap")
    importlib.import_module("fxreduce_kernels")
