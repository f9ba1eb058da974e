"""Stands between a program and torch's compilers: to switch them off, or to choose the backend."""

import contextlib
import copy
import dataclasses
import functools
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch._dynamo
import torch._inductor

from ..base.patching import around
from . import exports

Fn = Callable[..., Any]

_TORCH = os.path.dirname(torch.__file__) + os.sep
# These compile on behalf of their caller.
_FOR_THE_USER = tuple(
    _TORCH + part for part in ("nn/modules/module.py", "testing/", "_dynamo/test")
)
# scan, cond and flex attention need Dynamo even in eager.
_NEED_DYNAMO = tuple(_TORCH + part for part in ("_higher_order_ops/", "nn/attention/", "export/"))


class NothingMoreToCheckError(BaseException):
    """The program wants something that only a real export has. Up to here it has passed."""


@dataclasses.dataclass
class Compilation:
    """One call of torch.compile or torch.export.export."""

    function: str
    target: Any
    options: dict[str, Any]
    call: Fn | None = None  # Calls what was compiled, with no listener told.


class Listener:
    def enter(self, compilation: Compilation, args: Any, kwargs: Any) -> None:
        """A call of something compiled begins, outside any other."""

    def returned(self, result: Any) -> None:
        """It has returned."""

    def leave(self) -> None:
        """All listeners have been told so."""

    def fail(self, error: Exception) -> None:
        """It has raised, and the program may catch that."""


class _Uncompiled(torch.nn.Module):
    def __init__(self, module: torch.nn.Module, call: Fn) -> None:
        super().__init__()
        self._orig_mod = module
        self.training = module.training
        self.forward = call

    def __getattr__(self, name: str) -> Any:
        module = self._modules["_orig_mod"]
        return module if name == "_orig_mod" else getattr(module, name)

    def __setattr__(self, name: str, value: Any) -> None:
        own = name in ("_orig_mod", "training", "forward") or "forward" not in vars(self)
        (super().__setattr__ if own else self._orig_mod.__setattr__)(name, value)


class _Unexported:
    def __init__(self, module: torch.nn.Module, example: Any, dynamic_shapes: Any) -> None:
        def call(*args: Any, **kwargs: Any) -> Any:
            # Otherwise a candidate could fail by misusing its export, and pass without one.
            if not exports.accepts(module, example, (args, kwargs), dynamic_shapes):
                raise TypeError("these inputs are not like those that the module was exported with")
            return module(*args, **kwargs)

        self.module: Fn = lambda *_, **__: _Uncompiled(module, call)
        self.run_decompositions = lambda *_, **__: self

    def __getattr__(self, name: str) -> Any:
        raise NothingMoreToCheckError


def is_torchs_own_call() -> bool:
    frame = sys._getframe(1)
    while frame.f_back and "fxreduce_worker" in frame.f_code.co_filename:
        frame = frame.f_back
    file = frame.f_code.co_filename
    return file.startswith(_TORCH) and not file.startswith(_FOR_THE_USER)


def _switch_dynamo_off() -> None:
    """Stops what was handed to the compiler earlier, as by a library while it was imported."""

    def is_needed() -> bool:
        stack = traceback.walk_stack(sys._getframe())
        return any(frame.f_code.co_filename.startswith(_NEED_DYNAMO) for frame, _ in stack)

    @around(torch._dynamo.convert_frame.CatchErrorsWrapper, "__call__")
    def _convert(original: Fn, *args: Any, **kwargs: Any) -> Any:
        with contextlib.nullcontext() if is_needed() else torch._dynamo.config.patch(disable=True):
            return original(*args, **kwargs)

    # This one raises an error if it has compiled nothing.
    @around(torch._dynamo.eval_frame, "_optimize_assert")
    def _optimize(original: Fn, *args: Any, **kwargs: Any) -> Any:
        return original(*args, **kwargs) if kwargs.get("export") or is_needed() else lambda f: f


class Compilers:
    def __init__(self, backend: str, listeners: Sequence[Listener] = ()) -> None:
        """`backend` is a name to torch.compile, `off`, or empty to leave the choice alone."""
        self.made: dict[int, tuple[Any, Compilation]] = {}  # By the id of what was returned.
        self.has_exported = False
        self._backend = backend
        self._listeners = listeners
        self._depth = 0

    def install(self) -> None:
        if self._backend or self._listeners:
            around(torch, "compile")(self._compile)
            around(torch._dynamo, "optimize")(self._optimize)
            around(torch.export, "export")(self._export)
        if self._backend == "off":
            self._skip_packaging()
            _switch_dynamo_off()

    def _announcing(self, compilation: Compilation, function: Fn) -> Fn:
        compilation.call = function

        def call(*args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling() or self._depth or not self._listeners:
                return function(*args, **kwargs)
            for listener in self._listeners:
                listener.enter(compilation, args, kwargs)
            self._depth += 1
            try:
                result = function(*args, **kwargs)
            except Exception as error:
                for listener in self._listeners:
                    listener.fail(error)
                raise
            finally:
                self._depth -= 1
            for listener in self._listeners:
                listener.returned(result)
            for listener in self._listeners:
                listener.leave()
            return result

        return call

    def _compile(self, original: Fn, model: Any = None, **options: Any) -> Any:
        if is_torchs_own_call() or not (model is None or callable(model)):
            return original(model, **options)
        if model is None:
            return functools.partial(self._compile, original, **options)
        compilation = Compilation("torch.compile", model, options)
        if self._backend == "off":
            compiled = self._announcing(compilation, model)
            if isinstance(model, torch.nn.Module):
                compiled = _Uncompiled(model, compiled)
            elif isinstance(model, type):
                return model
            else:
                compiled = functools.wraps(model)(compiled)
        else:
            if self._backend:
                options = options | {"backend": self._backend, "mode": None, "options": None}
            compiled = original(model, **options)
            if self._listeners and isinstance(compiled, torch.nn.Module):
                compiled.forward = self._announcing(compilation, compiled.forward)
            elif self._listeners and not isinstance(compiled, type):
                compiled = functools.wraps(model)(self._announcing(compilation, compiled))
        self.made[id(compiled)] = compiled, compilation
        return compiled

    def _optimize(self, original: Fn, *args: Any, **options: Any) -> Any:
        if is_torchs_own_call() or not self._backend:
            return original(*args, **options)
        if self._backend == "off":
            return lambda model: model
        return original(
            self._backend, *args[1:], **{k: v for k, v in options.items() if k != "backend"}
        )

    def _export(self, original: Fn, mod: Any, args: Any, kwargs: Any = None, **options: Any) -> Any:
        self.has_exported = True

        def export(*args: Any, **kwargs: Any) -> Any:
            if self._backend != "off":
                return original(mod, args, kwargs or None, **options)
            # An export leaves the module and its inputs as they were.
            try:
                twin, args, kwargs = copy.deepcopy((mod, args, kwargs))
            except Exception:
                twin = mod
            twin(*args, **kwargs)
            return _Unexported(mod, (args, kwargs), options.get("dynamic_shapes"))

        if is_torchs_own_call() or not isinstance(args, tuple):
            return original(mod, args, kwargs, **options)
        if not isinstance(mod, torch.nn.Module):
            return original(mod, args, kwargs, **options)
        compilation = Compilation("torch.export.export", mod, options)
        return self._announcing(compilation, export)(*args, **kwargs or {})

    def _skip_packaging(self) -> None:
        saved: dict[str, _Unexported] = {}

        def keep(original: Fn, program: Any, *rest: Any, **options: Any) -> Any:
            if not isinstance(program, _Unexported):
                return original(program, *rest, **options)
            place = rest[0] if rest else options.get("f", options.get("package_path"))
            saved[str(place or len(saved))] = program
            return place or str(len(saved) - 1)

        around(torch.export, "save")(keep)
        around(torch._inductor, "aoti_compile_and_package")(keep)

        @around(torch.export, "load")
        def _load(original: Fn, f: Any, **options: Any) -> Any:
            return saved[str(f)] if str(f) in saved else original(f, **options)

        @around(torch._inductor, "aoti_load_package")
        def _load_package(_original: Fn, path: Any, *_: Any, **__: Any) -> Any:
            if str(path) not in saved:
                raise NothingMoreToCheckError
            return saved[str(path)].module()
