"""Wrapping torch's functions, whose signatures differ between versions."""

import contextlib
import functools
import importlib.abc
import importlib.util
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

_undoing: list[contextlib.ExitStack] = []


def around(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Replaces `owner.name` by the decorated function, which gets the original first.

    Does nothing in a version of torch that has no such function. private.py warns of those.
    """

    def install(hook: Callable[..., Any]) -> None:
        original = getattr(owner, name, None)
        if original is None:
            return

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return hook(original, *args, **kwargs)

        for undoing in _undoing:
            if name in vars(owner):
                undoing.callback(setattr, owner, name, vars(owner)[name])
            else:
                undoing.callback(delattr, owner, name)
        setattr(owner, name, wrapper)

    return install


def in_place_of(compiled: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """As functools.wraps, for a compiled graph. Older torch would unwrap that and skip it."""

    def wrap(wrapper: Callable[..., Any]) -> Callable[..., Any]:
        vars(functools.update_wrapper(wrapper, compiled)).pop("_torchdynamo_orig_callable", None)
        return wrapper

    return wrap


def hidden_from_dynamo(owner: Any, name: str, before: Callable[..., object]) -> None:
    """Has `before` called with the arguments of `owner.name`, which may run under torch.compile."""
    original = getattr(owner, name)

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        frames = sys.modules.get("torch._C._dynamo.eval_frame")
        compiler = frames and frames.set_eval_frame(None)
        try:
            before(*args)
        finally:
            if frames:
                frames.set_eval_frame(compiler)
        return original(*args, **kwargs)

    code = wrapper.__code__
    after_import("torch._dynamo", lambda dynamo: dynamo.eval_frame.skip_code(code))
    setattr(owner, name, functools.wraps(original)(wrapper))


@contextlib.contextmanager
def undone_afterwards() -> Iterator[None]:
    """Takes back what around() and after_import() do meanwhile."""
    finders = list(sys.meta_path)
    with contextlib.ExitStack() as undoing:
        _undoing.append(undoing)
        try:
            yield
        finally:
            _undoing.clear()
            sys.meta_path[:] = [
                f for f in sys.meta_path if f in finders or not isinstance(f, _AfterImport)
            ]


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
                try:
                    hook(module)
                except Exception as error:
                    print(f"fxreduce: warning: {name} is not followed: {error}", file=sys.stderr)

            spec.loader.exec_module = load_and_hook  # type: ignore[method-assign]
        return spec


def after_import(name: str, hook: Callable[[ModuleType], object]) -> None:
    """Calls `hook` with the module once the program has imported it by itself."""
    if name in sys.modules:
        hook(sys.modules[name])
    else:
        sys.meta_path.insert(0, _AfterImport(name, hook))
