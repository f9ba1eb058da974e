"""Takes the user's functions and classes apart, so that a snapshot needs none of their files.

cloudpickle does the like, but the host's environment may hold only torch. And a workaround is a
change to a file, so code must be found again in the changed file.
"""

import dis
import enum
import functools
import sys
import types
import unittest
from collections.abc import Iterator
from typing import Any

from ..base import origins

# Python makes these itself, or they only describe a class.
_NOT_MEMBERS = {
    *("__dict__", "__weakref__", "__slots__", "__module__", "__doc__", "__annotations__"),
    *("__annotate_func__", "__orig_bases__", "__slotnames__", "_abc_impl", "_backward_cls"),
}
_MADE_BY_SLOTS = (types.MemberDescriptorType, types.GetSetDescriptorType)
# Marks a module that a snapshot has brought.
SAVED = "__fxreduce_saved__"

# The way from a module's code down to a function's: at each level a name, and which of that name.
Way = tuple[tuple[str, int], ...]


def is_users_module(module: Any) -> bool:
    known = getattr(module, "__dict__", {})
    if known.get("__name__") in ("__main__", "__mp_main__") or SAVED in known:
        return True
    file = known.get("__file__")
    return isinstance(file, str) and origins.is_users_file(file)


def importable_name(value: Any) -> tuple[str, str] | None:
    """The installed module that has `value`, and its name there."""
    home = getattr(value, "__module__", None)
    module = sys.modules.get(home) if isinstance(home, str) else None
    if module is None or is_users_module(module):
        return None
    for name in (getattr(value, "__qualname__", None), getattr(value, "__name__", None)):
        if isinstance(name, str):
            found: Any = module
            for part in name.split("."):
                found = getattr(found, part, None)
            if found is value:
                return str(home), name
    return None


def within(code: types.CodeType, way: Way = ()) -> Iterator[tuple[Way, types.CodeType]]:
    yield way, code
    inner = [constant for constant in code.co_consts if isinstance(constant, types.CodeType)]
    for at, part in enumerate(inner):
        earlier = sum(other.co_name == part.co_name for other in inner[:at])
        yield from within(part, (*way, (part.co_name, earlier)))


@functools.lru_cache(maxsize=64)
def ways_in(source: bytes, file: str) -> dict[Way, types.CodeType]:
    return dict(within(compile(source, file, "exec", dont_inherit=True)))


def way_to(code: types.CodeType, source: bytes, file: str) -> Way | None:
    """Nothing if the file has been edited since the code was compiled."""

    def outline(one: types.CodeType) -> tuple[Any, ...]:
        return one.co_name, one.co_firstlineno, one.co_freevars, one.co_argcount

    try:
        alike = {w: c for w, c in ways_in(source, file).items() if outline(c) == outline(code)}
    except (SyntaxError, ValueError):
        return None
    # Lambdas may share a line.
    return next((way for way, other in alike.items() if other == code), next(iter(alike), None))


@functools.lru_cache(maxsize=4096)
def _names(code: types.CodeType) -> tuple[set[str], set[str], set[str]]:
    """The globals that it uses, the modules that it imports, and every name in it."""
    parts = [part for _, part in within(code)]
    steps = [step for part in parts for step in dis.get_instructions(part)]
    return (
        {step.argval for step in steps if step.opname.endswith(("_GLOBAL", "LOAD_NAME"))},
        {step.argval for step in steps if step.opname == "IMPORT_NAME"},
        {name for part in parts for name in part.co_names},
    )


def globals_of(function: types.FunctionType) -> dict[str, Any]:
    known = function.__globals__
    return {name: known[name] for name in sorted(_names(function.__code__)[0]) if name in known}


def modules_of(function: types.FunctionType) -> list[tuple[Any, dict[str, Any]]]:
    """The user's modules that it may look into, each with what it may want there."""
    _, imported, names = _names(function.__code__)
    package = function.__globals__.get("__package__")
    wanted = [*imported, *(f"{package}.{name}".rstrip(".") for name in imported)]
    pending = [*globals_of(function).values(), *map(sys.modules.get, wanted)]
    found: dict[int, tuple[Any, dict[str, Any]]] = {}
    while pending:
        module = pending.pop()
        if isinstance(module, types.ModuleType) and is_users_module(module):
            members = {name: vars(module)[name] for name in sorted(names & vars(module).keys())}
            pending += members.values() if id(module) not in found else ()
            found[id(module)] = module, members
    return [*found.values()]


def members_of(kind: type) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that a class must be made with, and the rest, which may refer to it."""
    first = {name: vars(kind)[name] for name in ("__module__", "__slots__") if name in vars(kind)}
    rest = {
        name: member
        for name, member in vars(kind).items()
        if name not in _NOT_MEMBERS and not isinstance(member, _MADE_BY_SLOTS)
    }
    if issubclass(kind, unittest.TestCase) or kind.__name__.startswith("Test"):
        # One test would otherwise bring in the hundreds beside it.
        rest = {n: m for n, m in rest.items() if not (n.startswith("test") and callable(m))}
    if issubclass(kind, enum.Enum):
        first |= {name: member.value for name, member in kind.__members__.items()}
        rest = {n: m for n, m in rest.items() if isinstance(m, types.FunctionType | property)}
    return first | {"__qualname__": kind.__qualname__}, rest
