"""Finds the call that a new frame has come from."""

import inspect
import types
import unittest
from typing import Any

import torch

from ..base.decorators import unwrapped


def call_of(frame: Any) -> tuple[Any, list[Any], dict[str, Any]]:
    """What was called to give this new frame, and with what."""
    code, names = frame.f_code, inspect.getargvalues(frame)
    values = names.locals
    args = [values[name] for name in names.args[: code.co_argcount]]
    args += values[names.varargs] if names.varargs else []
    kwargs = {name: values[name] for name in names.args[code.co_argcount :]}
    kwargs |= values[names.keywords] if names.keywords else {}
    member = inspect.getattr_static(type(args[0]), code.co_name, None) if args else None
    method = unwrapped(member)
    if method and method.__code__ is code and not isinstance(member, staticmethod | property):
        is_forward = code.co_name == "forward" and isinstance(args[0], torch.nn.Module)
        target = args[0] if is_forward else types.MethodType(method, args[0])
        for default in reversed(method.__defaults__ or ()):
            if len(args) > code.co_argcount or args[-1] is not default:
                break
            args.pop()
        return target, args[1:], kwargs
    cells = tuple(types.CellType(values.get(name)) for name in code.co_freevars)
    function = types.FunctionType(code, frame.f_globals, closure=cells)
    if args and isinstance(args[0], unittest.TestCase):
        return types.MethodType(function, args[0]), args[1:], kwargs
    return function, args, kwargs
