"""Finds the function under a decorator's result."""

import functools
import types
from typing import Any

from . import origins

MOST_DECORATORS = 16


def is_kernel(value: Any) -> bool:
    return type(value).__module__.startswith("triton.runtime.") and hasattr(value, "fn")


def inside_decorator(value: Any) -> Any:
    """What a decorator's result holds."""
    if isinstance(value, property):
        return value.fget
    if isinstance(value, functools.cached_property):
        return value.func
    if isinstance(value, staticmethod | classmethod | types.MethodType):
        return value.__func__
    if is_kernel(value):
        return value.fn
    own = getattr(value, "__dict__", {}) if callable(value) and not isinstance(value, type) else {}
    return own.get("__wrapped__", own.get("_init_fn"))


def unwrapped(value: Any) -> types.FunctionType | None:
    """The function under any decorators, if its source can be lifted."""
    found = None
    for _ in range(MOST_DECORATORS):
        if isinstance(value, types.FunctionType) and origins.can_lift_file(
            value.__code__.co_filename
        ):
            found = value
        if (value := inside_decorator(value)) is None:
            break
    return found
