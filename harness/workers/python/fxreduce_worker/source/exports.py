"""Decides which inputs an exported program would accept, without exporting it."""

import inspect
from collections.abc import Iterator
from typing import Any

import torch

# A size of the example, the one in its place, and what `dynamic_shapes` says of it.
Size = tuple[int, int, Any]
_ANY = object()


def _sizes(example: Any, given: Any, shapes: Any) -> Iterator[Size]:
    """Raises ValueError or LookupError if the two are not built alike."""
    if not isinstance(shapes, dict | list | tuple | None):
        shapes = _ANY

    def part(key: Any) -> Any:
        if isinstance(shapes, dict):
            return shapes.get(key)
        return shapes[key] if isinstance(shapes, list | tuple) else shapes

    if isinstance(example, torch.Tensor):
        if getattr(given, "dtype", None) != example.dtype:
            raise ValueError
        for at, (old, new) in enumerate(zip(example.shape, given.shape, strict=True)):
            yield old, new, part(at)
    elif isinstance(example, list | tuple):
        for at, pair in enumerate(zip(example, given, strict=True)):
            yield from _sizes(*pair, part(at))
    elif isinstance(example, dict):
        for at, key in enumerate(example):
            yield from _sizes(example[key], given[key], part(key if type(shapes) is dict else at))
    elif isinstance(example, int | float | str | None) and shapes is None and example != given:
        raise ValueError


def _fit(sizes: Iterator[Size]) -> bool:
    known: dict[str, int] = {}
    for old, new, dim in sizes:
        name = getattr(dim, "__name__", None)
        if name is None:
            hint = getattr(dim, "type", dim)
            is_static = isinstance(dim, int | None) or getattr(hint, "name", "") == "STATIC"
            if is_static and old != new:
                return False
            continue
        if root := getattr(dim, "root", None):  # It is a multiple of another, and some more.
            new, rest = divmod(new - dim.fn(0), dim.fn(1) - dim.fn(0))
            if rest:
                return False
            dim, name = root, root.__name__
        if not dim.min <= new <= dim.max or known.setdefault(name, new) != new:
            return False
    return True


def accepts(module: torch.nn.Module, example: Any, given: Any, dynamic_shapes: Any) -> bool:
    """`example` and `given` are each the arguments and keywords of a call."""
    bind = inspect.signature(module.forward).bind
    try:
        old, new = (bind(*args, **kwargs).arguments for args, kwargs in (example, given))
        return len(old) == len(new) and _fit(_sizes(old, new, dynamic_shapes))
    except (ValueError, LookupError, TypeError):
        return False
