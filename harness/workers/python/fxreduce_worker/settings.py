"""Reads the state around a graph that is being captured: modes, config and environment."""

import importlib
import os
from typing import Any

import torch
from torch import fx

from . import encode
from .encode import Json

_CONFIG_MODULES = (
    "torch._dynamo.config",
    "torch._inductor.config",
    "torch._functorch.config",
    "torch.fx.experimental._config",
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


def _config(options: dict[str, Any], warnings: list[str]) -> Json:
    values = {
        f"{name}.{key}": value
        for name in _CONFIG_MODULES
        for key, value in _changed(importlib.import_module(name)).items()
    }
    values |= {f"torch._inductor.config.{key}": value for key, value in options.items()}
    encoded = {}
    for key, value in values.items():
        try:
            encoded[key] = encode.argument(value)
        except encode.NotDataError:
            if key.startswith("torch._inductor."):
                warnings.append(f"{key} holds code, so the captured graphs run without it")
    return encoded


def _switches() -> Json:
    """The setters of process-wide state that the program has changed, each with its argument."""
    cuda = torch.backends.cuda
    now_and_usual = {
        "torch.set_default_dtype": (torch.get_default_dtype(), torch.float32),
        # Both counts start as the number of cores, and programs seldom change the second.
        "torch.set_num_threads": (torch.get_num_threads(), torch.get_num_interop_threads()),
        "torch.set_deterministic_debug_mode": (torch.get_deterministic_debug_mode(), 0),
        "torch._C._set_mkldnn_enabled": (torch._C._get_mkldnn_enabled(), True),
        "torch._C._set_cudnn_enabled": (torch._C._get_cudnn_enabled(), True),
        "torch.backends.cuda.enable_flash_sdp": (cuda.flash_sdp_enabled(), True),
        "torch.backends.cuda.enable_mem_efficient_sdp": (cuda.mem_efficient_sdp_enabled(), True),
        "torch.backends.cuda.enable_math_sdp": (cuda.math_sdp_enabled(), True),
        "torch.backends.cuda.enable_cudnn_sdp": (cuda.cudnn_sdp_enabled(), True),
    }
    return {
        setter: encode.argument(now)
        for setter, (now, usual) in now_and_usual.items()
        if now != usual
    }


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
    prefixes = ("TORCHINDUCTOR_", "TORCHDYNAMO_", "ATEN_CPU_CAPABILITY")
    found = {
        "config": _config(options, warnings),
        "env": {key: value for key, value in os.environ.items() if key.startswith(prefixes)},
        "seed": torch.initial_seed() % (1 << 63),
        "switches": _switches(),
        "groups": _groups(),
        "kernels": _kernels(module),
    }
    try:
        found["cudnn_tf32"] = torch.backends.cudnn.allow_tf32
        found["matmul_precision"] = torch.get_float32_matmul_precision()
    except RuntimeError:  # The program used the newer switches, which the older cannot read.
        tf32 = torch.backends.cuda.matmul.fp32_precision == "tf32"
        found["matmul_precision"] = "high" if tf32 else "highest"
    return found


def modes() -> Json:
    """The modes that matter above AOTAutograd. Below it they are part of the graph."""
    return {
        "grad": torch.is_grad_enabled(),
        "autocast": {
            device: str(torch.get_autocast_dtype(device)).removeprefix("torch.")
            for device in ("cpu", "cuda")
            if torch.is_autocast_enabled(device)
        },
    }
