"""The modes of torch that a graph is compiled and run under: how each is read and entered.

harness/graph/modes.cpp has a row for each of these.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import torch

from ..server.protocol import Json
from ..trial import decode
from . import encode


@dataclasses.dataclass
class _Mode:
    key: str
    read: Callable[[], Any]
    usual: Any
    # A mode with no field of its own in the context is one of its `switches`.
    field: str = ""
    # By default `key` names the function to call.
    enter: Callable[[Any, contextlib.ExitStack], object] | None = None
    # Below AOTAutograd such a mode is part of the graph.
    torch_level_only: bool = False


def _matmul_precision() -> str:
    try:
        return torch.get_float32_matmul_precision()
    except RuntimeError:  # The program used the newer switches, which the older cannot read.
        return "high" if torch.backends.cuda.matmul.fp32_precision == "tf32" else "highest"


def _cudnn_tf32() -> bool:
    try:
        return torch.backends.cudnn.allow_tf32
    except RuntimeError:  # As above.
        return True


def _autocast() -> dict[str, str]:
    return {
        device: str(torch.get_autocast_dtype(device)).removeprefix("torch.")
        for device in ("cpu", "cuda")
        if torch.is_autocast_enabled(device)
    }


def _enter_autocast(dtypes: dict[str, str], stack: contextlib.ExitStack) -> None:
    for device, dtype in dtypes.items():
        stack.enter_context(torch.autocast(device, getattr(torch, dtype)))


def _table() -> list[_Mode]:
    cuda = torch.backends.cuda
    return [
        _Mode(
            "torch.set_float32_matmul_precision", _matmul_precision, "highest", "matmul_precision"
        ),
        _Mode(
            "torch.backends.cudnn.allow_tf32",
            _cudnn_tf32,
            True,
            "cudnn_tf32",
            lambda allowed, _: setattr(torch.backends.cudnn, "allow_tf32", allowed),
        ),
        _Mode("torch.autocast", _autocast, {}, "autocast", _enter_autocast, torch_level_only=True),
        _Mode("torch.set_default_dtype", torch.get_default_dtype, torch.float32),
        # Both counts start as the number of cores, and programs seldom change the second.
        _Mode("torch.set_num_threads", torch.get_num_threads, torch.get_num_interop_threads()),
        _Mode("torch.set_deterministic_debug_mode", torch.get_deterministic_debug_mode, 0),
        _Mode("torch._C._set_mkldnn_enabled", torch._C._get_mkldnn_enabled, True),
        _Mode("torch._C._set_cudnn_enabled", torch._C._get_cudnn_enabled, True),
        _Mode("torch.backends.cuda.enable_flash_sdp", cuda.flash_sdp_enabled, True),
        _Mode("torch.backends.cuda.enable_mem_efficient_sdp", cuda.mem_efficient_sdp_enabled, True),
        _Mode("torch.backends.cuda.enable_math_sdp", cuda.math_sdp_enabled, True),
        _Mode("torch.backends.cuda.enable_cudnn_sdp", cuda.cudnn_sdp_enabled, True),
    ]


def changed(level: str) -> Json:
    """The part of a context that holds the modes which are not as usual now."""
    context: Json = {"switches": {}}
    for mode in _table():
        value = mode.read()
        if value == mode.usual or (mode.torch_level_only and level != "torch"):
            continue
        if mode.field:
            context[mode.field] = value
        else:
            context["switches"][mode.key] = encode.argument(value)
    return context


def enter(context: Json, stack: contextlib.ExitStack) -> None:
    switches = context.get("switches", {})
    for mode in _table():
        if mode.field and context.get(mode.field, mode.usual) != mode.usual:
            value = context[mode.field]
        elif mode.key in switches:
            value = decode.argument(switches[mode.key])
        else:
            continue
        if mode.enter:
            mode.enter(value, stack)
        else:
            setter: Any = functools.reduce(getattr, mode.key.split(".")[1:], torch)
            setter(value)


def statements(write: Callable[[Any], str | None]) -> list[str]:
    """Python that enters the modes which are not as usual now. `write` gives a value's form."""
    lines = []
    for mode in _table():
        value = mode.read()
        if isinstance(value, dict):
            lines += [f"{mode.key}({on!r}, torch.{to}).__enter__()" for on, to in value.items()]
        elif value != mode.usual:
            lines.append(
                f"{mode.key} = {write(value)}" if mode.enter else f"{mode.key}({write(value)})"
            )
    return lines
