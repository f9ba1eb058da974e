"""Plain tensors: dense, and of no subclass. Only those are safe to read while a program runs."""

import contextlib
from typing import Any

import torch


def is_plain(value: Any) -> bool:
    return type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout == torch.strided


def are_equal(one: Any, other: Any) -> bool:
    """Whether they are plain tensors of one type, with the same values. It takes no memory."""
    if not is_plain(one) or not is_plain(other):
        return False
    with contextlib.suppress(RuntimeError):  # Not every dtype compares.
        return (one.dtype, one.device) == (other.dtype, other.device) and one.equal(other)
    return False
