"""Carries compiled code to another process, which compiles it from its file again if it can.

A workaround is tested as a change to that file, and would otherwise have no effect.
"""

import contextlib
import importlib.machinery
import marshal
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any


def _all_within(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _all_within(constant)


def _namesakes(code: CodeType, file: str) -> list[CodeType]:
    """The functions in `file` that have the same name and the same variables from outside."""
    loader = importlib.machinery.SourceFileLoader("__main__", file)
    loader.set_data = lambda *_, **__: None  # type: ignore[method-assign]
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        if module := loader.get_code("__main__"):
            wanted = code.co_name, code.co_freevars
            return [c for c in _all_within(module) if (c.co_name, c.co_freevars) == wanted]
    return []


def _outline(code: CodeType) -> tuple[Any, ...]:
    constants = [_outline(c) if isinstance(c, CodeType) else repr(c) for c in code.co_consts]
    return code.co_firstlineno, code.co_names, code.co_varnames, constants


def _moved(code: CodeType, file: str) -> CodeType:
    constants = (_moved(c, file) if isinstance(c, CodeType) else c for c in code.co_consts)
    return code.replace(co_filename=file, co_consts=tuple(constants))


def rebuilt(saved: bytes, position: int | None) -> CodeType:
    code: CodeType = marshal.loads(saved)
    found = [] if position is None else _namesakes(code, code.co_filename)[position:]
    return found[0] if found else code


def reduced(code: CodeType, file: str) -> tuple[Callable[..., CodeType], tuple[Any, ...]]:
    """As `__reduce__` gives it. The file may have been edited since the code was compiled."""
    alike = [i for i, c in enumerate(_namesakes(code, file)) if _outline(c) == _outline(code)]
    return rebuilt, (marshal.dumps(_moved(code, file)), alike[0] if len(alike) == 1 else None)
