"""Makes CUDA contexts one at a time, or not at all.

The driver makes only a few a second, however many processes ask. If all ask at once, the first
waits as long as the last.
"""

import fcntl
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_map

from ..base import channel
from ..base.patching import around


def take_turns() -> None:
    """Jobs get their contexts in the order that they ask."""

    @around(torch.cuda, "_lazy_init")
    def _init(original: Callable[[], None]) -> None:
        if torch.cuda.is_initialized() or hasattr(torch.cuda._tls, "is_initializing"):
            return original()
        with open(channel.scratch("locks") / "cuda-context", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            original()
            torch.cuda.synchronize()


def _cpu_for_cuda(value: Any) -> Any:
    names_gpu = isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda"
    return "cpu" if names_gpu else value


class _OnCpu(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.Tensor.cuda:
            return args[0]
        if func in (torch.Tensor.to, torch._C._nn._parse_to):
            args = tuple(map(_cpu_for_cuda, args))
        return func(*args, **tree_map(_cpu_for_cuda, kwargs or {}))


def stay_on_cpu() -> None:
    """From now on, tensors that are meant for a GPU are made on the CPU."""
    _OnCpu().__enter__()
    around(torch.cuda, "synchronize")(lambda *_, **__: None)
