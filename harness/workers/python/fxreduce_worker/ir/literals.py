"""Writes values as expressions that need only torch."""

import functools
import hashlib
import inspect
import io
import math
import re
from typing import Any

import torch

_MOST_ITEMS = 32
_LONGEST_TEXT = 200
_MOST_SAVED_BYTES = 64 << 20
_NAMED = (torch.dtype, torch.layout, torch.memory_format)


class CannotWriteError(Exception):
    """A value has no form in a repro."""


def scalar(value: Any) -> str | None:
    """Nothing for a value with an identity, or with parts."""
    if type(value) is float and not math.isfinite(value):
        return f"float('{value}')"
    if value is None or type(value) in (bool, int, float, complex, str, bytes, range):
        return repr(value)
    if value is ... or isinstance(value, _NAMED):
        return "..." if value is ... else str(value)
    if isinstance(value, torch.device):
        return f"torch.device({str(value)!r})"
    return repr(tuple(value)) if isinstance(value, torch.Size) else None


def bracketed(kind: type, items: list[str]) -> str:
    inside = ", ".join(items)
    return f"[{inside}]" if kind is list else f"({inside}{',' * (len(items) == 1)})"


def _nested(data: Any) -> str:
    return bracketed(list, [*map(_nested, data)]) if isinstance(data, list) else str(scalar(data))


@functools.cache
def _can_make(base: Any, arguments: str) -> bool:
    try:
        with torch.device("meta"):
            eval(f"base({arguments})", {"base": base})
    except Exception:
        return False
    return True


def layer_arguments(module: Any, base: Any) -> str | None:
    """What a layer of torch.nn, `base`, is called with to give one like `module`."""
    # A layer's own description holds its arguments, unless it is made of other layers.
    described = re.sub(r"\b(in|out)_features=|, bias=True", "", base.extra_repr(module))
    described = re.sub(r"(?<=mode=)[a-z]\w+", lambda word: repr(word[0]), described)
    if (described or not module._modules) and _can_make(base, described):
        return described
    named = ", ".join(
        f"{name}={text}"
        for name, parameter in inspect.signature(base.__init__).parameters.items()
        if (text := scalar(value := getattr(module, name, ()))) and value != parameter.default
    )
    return named if _can_make(base, named) else None


class Tensors:
    def __init__(self, exact: bool, room: int = _MOST_SAVED_BYTES, strided: bool = False) -> None:
        """Unless `exact`, all but the smallest are made up. Otherwise large ones go to `files`.

        With `strided`, one that is made up keeps its strides.
        """
        self._strided = strided and not exact
        self.exact = exact
        self._room = room
        self.files: dict[str, bytes] = {}

    def saved(self, value: Any) -> str:
        buffer = io.BytesIO()
        try:
            torch.save(value, buffer)
        except Exception as error:
            raise CannotWriteError from error
        if not self._has_room(buffer.tell()):
            raise CannotWriteError
        name = f"input-{hashlib.sha1(buffer.getvalue()).hexdigest()[:12]}.pt"
        self.files[name] = buffer.getvalue()
        trusting = "" if isinstance(value, torch.Tensor) else ", weights_only=False"
        return f"torch.load(pathlib.Path(__file__).with_name({name!r}){trusting})"

    def _has_room(self, size: int) -> bool:
        return size + sum(map(len, self.files.values())) <= self._room

    def write(self, value: torch.Tensor) -> str:
        if hasattr(value, "__tensor_flatten__") or value.is_nested or value.is_meta:
            raise CannotWriteError
        with torch._C.DisableTorchFunction():
            if torch._C._functorch.is_functorch_wrapped_tensor(value):
                raise CannotWriteError
            text = self._data(value.detach().as_subclass(torch.Tensor))
        if isinstance(value, torch.nn.Parameter):
            frozen = "" if value.requires_grad else ", requires_grad=False"
            return f"torch.nn.Parameter({text}{frozen})"
        return text + ".requires_grad_()" * value.requires_grad

    def _data(self, x: torch.Tensor) -> str:
        if x.layout != torch.strided or x.is_quantized:
            return self.saved(x)
        if self._strided and not x.is_contiguous():
            span = 1 + sum((size - 1) * step for size, step in zip(x.shape, x.stride()))
            flat = self._data(x.as_strided((span,), (1,)))
            return f"{flat}.as_strided({tuple(x.shape)}, {x.stride()})"
        inexact = x.is_floating_point() or x.is_complex()
        device = "" if x.is_cpu else f", device={x.device.type!r}"

        def options(usual: torch.dtype) -> str:
            return ("" if x.dtype == usual else f", dtype={x.dtype}") + device

        shape = bracketed(tuple, [*map(str, x.shape)])
        sizes = ", ".join(map(str, x.shape)) or shape
        few = _MOST_ITEMS if self.exact else (0 if inexact else 8)
        plain = x.is_contiguous() or not self.exact
        for name, fill in (("zeros", 0), ("ones", 1)):
            if plain and x.dim() and bool((x == fill).all()):
                return f"torch.{name}({sizes}{options(torch.float32)})"
        if plain and x.numel() <= few or not x.dim():
            usual = torch.tensor(x.flatten()[:1].tolist()).dtype
            return f"torch.tensor({_nested(x.tolist())}{options(usual)})"
        if self.exact and self._has_room(x.untyped_storage().nbytes()):
            return self.saved(x)
        if x.dtype == torch.bool:
            return f"(torch.rand({sizes}{device}) > 0.5)"
        if inexact:
            return f"torch.randn({sizes}{options(torch.float32)})"
        return f"torch.randint({int(x.min())}, {int(x.max()) + 1}, {shape}{options(torch.int64)})"


def is_array(value: Any) -> bool:
    """Whether it is one of NumPy's that a tensor can stand for."""
    return type(value).__name__ == "ndarray" and value.ndim > 0 and value.dtype.kind in "bifc"


def plain(value: Any, tensors: Tensors) -> str:
    """For a value that is short, and is made of numbers, text, tensors and torch's layers."""
    if (text := scalar(value)) is not None and len(text) <= _LONGEST_TEXT:
        return text
    if type(value) in (torch.Tensor, torch.nn.Parameter):
        return tensors.write(value)
    if is_array(value):
        return tensors.write(torch.from_numpy(value.copy())) + ".numpy()"
    if type(value) in (list, tuple) and len(value) <= _MOST_ITEMS:
        return bracketed(type(value), [plain(item, tensors) for item in value])
    if type(value) is dict and len(value) <= _MOST_ITEMS:
        pairs = (f"{plain(key, tensors)}: {plain(item, tensors)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    raise CannotWriteError
