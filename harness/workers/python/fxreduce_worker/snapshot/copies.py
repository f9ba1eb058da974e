"""Copies a call within one process, with the user's globals and closures that it reaches."""

import types
from collections.abc import Iterator
from typing import Any

import torch

from ..base import origins
from ..ir import literals
from . import torch_objects
from .loading import Loader
from .saving import Saver

_MOST_BYTES = 2 << 30
_MOST_DEPTH = 24
_MODULE_STATE = set(vars(torch.nn.Module())) - {"training"}


class SavedCall:
    """A snapshot in memory. Raises MemoryError if the call's tensors are too large for that."""

    def __init__(self, target: Any, args: Any, kwargs: Any) -> None:
        self._held: dict[str, torch.Tensor] = {}
        self._bytes = 0
        self._pickled = Saver(self, "").save_call(target, args, kwargs, {})
        if self._bytes > _MOST_BYTES:
            raise MemoryError

    def _hold(self, data: torch.Tensor) -> str:
        self._held[name := str(len(self._held))] = data
        return name

    def save_tensor(self, value: torch.Tensor) -> str:
        storage = value.untyped_storage()
        self._bytes += storage.nbytes()
        empty = torch.empty(0, dtype=torch.uint8, device=storage.device)
        return self._hold(empty if self._bytes > _MOST_BYTES else empty.set_(storage.clone()))

    def save_bytes(self, data: bytes) -> str:
        return self._hold(torch.tensor([*data], dtype=torch.uint8, device="cpu"))

    def load(self) -> tuple[Any, Any, Any]:
        """A new, uncompiled copy of the function or module, its arguments and its keywords."""
        return Loader(lambda name: self._held[name].clone(), is_copy=True).load(self._pickled)[:3]


def _members(value: Any) -> dict[str, Any]:
    """By what is written after an expression for `value` to reach each."""
    if isinstance(value, types.MethodType):
        return {".__self__": value.__self__}
    if isinstance(value, list | tuple):
        return {".__len__()": len(value)} | {f"[{at}]": x for at, x in enumerate(value)}
    if isinstance(value, dict):
        items = {f"[{key!r}]": x for key, x in dict.items(value) if literals.scalar(key)}
        return {".__len__()": len(value)} | items
    own = dict(getattr(value, "__dict__", {}))
    if isinstance(value, torch.nn.Module):
        own = {name: x for name, x in own.items() if name not in _MODULE_STATE}
        own |= value._parameters | value._buffers | value._modules
    elif callable(value) or not origins.can_lift_module(type(value).__module__):
        return {}
    return {
        f".{name}" if name.isidentifier() else f"._modules[{name!r}]": own[name] for name in own
    }


def leaves(value: Any, path: str, above: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Each tensor, array, number and text in `value`, with the expression that reaches it."""
    is_array = type(value).__module__ == "numpy" and getattr(value, "dtype", "O") != "O"
    if isinstance(value, torch.Tensor | int | float | complex | str | None) or is_array:
        yield path, value
    elif id(value) not in above and len(above) < _MOST_DEPTH:
        for step, member in _members(torch_objects.uncompiled(value)).items():
            yield from leaves(member, path + step, (*above, id(value)))
