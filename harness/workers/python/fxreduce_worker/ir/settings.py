"""Reads the state around a graph that is being captured: config, environment and kernels."""

import functools
import os
import sys
from typing import Any

import torch
from torch import fx

from ..base.protocol import Json
from . import encode

CONFIG_MODULES = (
    "torch._dynamo.config",
    "torch._inductor.config",
    "torch._functorch.config",
    "torch.fx.experimental._config",
    *["torch.compiler.config"] * hasattr(torch.compiler, "config"),
)


def _changed(module: Any) -> dict[str, Any]:
    """The settings of a config module that differ from their defaults."""
    entries = getattr(module, "_config", {})
    defaults = getattr(module, "_default", None) or {
        key: entry.default for key, entry in entries.items() if not getattr(entry, "alias", None)
    }
    hidden = {key for key, entry in entries.items() if getattr(entry, "deprecated", False)}
    return {
        key: value
        for key, default in defaults.items()
        if key not in hidden
        and not key.startswith("_")
        and (value := getattr(module, key)) != default
    }


def changed_config() -> dict[str, Any]:
    return {
        f"{name}.{key}": value
        for name in CONFIG_MODULES
        for key, value in _changed(sys.modules.get(name)).items()
    }


@functools.cache
def own_config() -> dict[str, Any]:
    """What a worker has changed itself. It asks before it imports a program's libraries."""
    return changed_config()


def _config(options: dict[str, Any], warnings: list[str]) -> Json:
    values = changed_config()
    values |= {f"torch._inductor.config.{key}": value for key, value in options.items()}
    encoded = {}
    for key, value in values.items():
        try:
            encoded[key] = encode.argument(value)
        except encode.NotDataError:
            if key.startswith("torch._inductor."):
                warnings.append(f"{key} holds code, so the captured graphs run without it")
    return encoded


def _groups() -> dict[str, int]:
    if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
        return {}
    names = torch.distributed.distributed_c10d._world.pg_names
    return {name: group.size() for group, name in names.items()}


def _kernels(module: fx.GraphModule) -> str:
    """Source that registers the graph's Triton kernels under the numbers that it uses."""
    if not any("triton_kernel_wrapper" in str(node.target) for node in module.graph.nodes):
        return ""
    table = torch._higher_order_ops.triton_kernel_wrap.kernel_side_table
    name = "torch._higher_order_ops.triton_kernel_wrap.kernel_side_table"
    lines: list[str] = []
    seen: set[int] = set()

    def define(function: Any) -> None:
        seen.add(id(function))
        for used in function.fn.__code__.co_names:
            value = function.fn.__globals__.get(used)
            if type(value) is type(function) and id(value) not in seen:
                define(value)
            elif type(value).__name__ == "constexpr":
                lines.append(f"{used} = tl.constexpr({value.value!r})")
        lines.extend(["@triton.jit", function.src])

    for _, kernel in sorted(table.id_to_kernel.items()):
        function = kernel if hasattr(kernel, "src") else kernel.fn
        define(function)
        made = function.fn.__name__
        if function is not kernel:
            configs = ", ".join(
                f"triton.Config({c.kwargs!r}, num_warps={c.num_warps}, num_stages={c.num_stages})"
                for c in kernel.configs
            )
            made = f"triton.autotune([{configs}], key=[])({made})"
        lines.append(f"{name}.add_kernel({made})")
    return "\n".join([*lines, f"{name}.constant_args = {table.constant_args!r}\n"])


def context(module: fx.GraphModule, options: dict[str, Any], warnings: list[str]) -> Json:
    """`options` are those given to torch.compile."""
    prefixes = ("TORCHINDUCTOR_", "TORCHDYNAMO_", "TORCH_COMPILE_", "ATEN_CPU_CAPABILITY")
    return {
        "config": _config(options, warnings),
        "env": {key: value for key, value in os.environ.items() if key.startswith(prefixes)},
        "seed": torch.initial_seed() % (1 << 63),
        "groups": _groups(),
        "kernels": _kernels(module),
    }
