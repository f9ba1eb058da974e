"""Wrapping torch's functions, whose signatures differ between versions."""

import functools
import importlib.abc
import importlib.util
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any


def around(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replaces `owner.name` by the decorated function, which gets the original first.

    Does nothing in a version of torch that has no such function.
    """

    def install(hook: Callable[..., Any]) -> None:
        original = getattr(owner, name, None)
        if original is None:
            return

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return hook(original, *args, **kwargs)

        setattr(owner, name, wrapper)

    return install


class _AfterImport(importlib.abc.MetaPathFinder):
    def __init__(self, name: str, hook: Callable[[ModuleType], object]) -> None:
        self._hooks = {name: hook}

    def find_spec(self, name: str, *_: Any) -> Any:
        hook = self._hooks.pop(name, None)
        if hook is None:
            return None
        spec = importlib.util.find_spec(name)
        # A program may only be asking whether the module exists, and import it later.
        self._hooks[name] = hook
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_hook(module: ModuleType) -> None:
                load(module)
                hook(module)

            spec.loader.exec_module = load_and_hook  # type: ignore[method-assign]
        return spec


def after_import(name: str, hook: Callable[[ModuleType], object]) -> None:
    """Calls `hook` with the module once the program has imported it by itself."""
    if name in sys.modules:
        hook(sys.modules[name])
    else:
        sys.meta_path.insert(0, _AfterImport(name, hook))
