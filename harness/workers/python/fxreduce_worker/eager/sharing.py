"""Lets all of eager's runs of a large graph share one copy of the inputs that it only reads.

The run in fp64 then widens those op by op, and never holds them all at four times their size.
"""

import collections
from collections.abc import Callable
from typing import Any

import torch

from .plain import is_plain

LEAST_BYTES_IN_ALL = 256 << 20
# Smaller ones are not worth it. Batch norm also writes its statistics without saying so.
_LEAST_BYTES = 1 << 20


def large(module: torch.fx.GraphModule, values: list[Any]) -> dict[int, torch.Tensor]:
    """By position, the large tensors that have a storage to themselves, if they add up to much."""
    if module.graph.find_nodes(op="call_function", target=torch.autograd.grad):
        return {}
    dense = {at: x for at, x in enumerate(values) if is_plain(x)}
    users = collections.Counter(x.untyped_storage()._cdata for x in dense.values())
    found = {
        at: x.detach()
        for at, x in dense.items()
        if x.nbytes >= _LEAST_BYTES
        and (x.nbytes, 1) == (x.untyped_storage().nbytes(), users[x.untyped_storage()._cdata])
    }
    return found if sum(x.nbytes for x in found.values()) >= LEAST_BYTES_IN_ALL else {}


def without(shared: dict[int, torch.Tensor], values: list[Any]) -> list[Any]:
    return [None if at in shared else x for at, x in enumerate(values)]


def given(shared: dict[int, torch.Tensor], forward: Callable[..., Any]) -> Callable[..., Any]:
    """`forward`, for inputs without() those. It takes no gradients, and so saves nothing."""

    def call(*rest: Any) -> Any:
        detached = (x.detach() if torch.is_tensor(x) else x for x in rest)
        return forward(*(shared.get(at, x) for at, x in enumerate(detached)))

    return call if shared else forward
