"""Pickles a call in the midst of a host. What cannot be saved becomes a placeholder.

What is installed is saved by name, and the user's own code by value. The persistent ids here are
methods of loading.Loader.
"""

import contextlib
import copyreg
import functools
import gc
import io
import linecache
import logging
import marshal
import os
import pickle
import sys
import threading
import types
import unittest
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import torch
from torch.utils._python_dispatch import _disable_current_modes

from ..base import origins
from . import code, parts, torch_objects
from .torch_objects import Reduced

# An attribute that reaches more objects than this is a trainer, a dataset or a server.
_MOST_REACHED = 5000
_MOST_ITEMS = 100_000
_MOST_ARRAY_BYTES = 16 << 20
_NOT_COUNTED = (
    type,
    types.ModuleType,
    types.FunctionType,
    torch.nn.Module,
    torch.Tensor,
    logging.Logger,
)
_ATOMS = {str, int, float, bool, bytes, type(None)}
_CONTAINERS = {list, tuple, dict, set, frozenset}
_LOCKS = {type(threading.Lock()): "Lock", type(threading.RLock()): "RLock"}


class Store(Protocol):
    def save_tensor(self, value: torch.Tensor) -> str | None:
        """The name of its storage's file, or nothing if there is no room for it."""

    def save_bytes(self, data: bytes) -> str: ...


class _Ask:
    """Becomes a method of the loader."""

    def __init__(self, method: str) -> None:
        self.method = method


def _reaches_far(value: Any) -> bool:
    seen: set[int] = set()
    pending = [value]
    while pending and len(seen) <= _MOST_REACHED:
        part = pending.pop()
        if (
            gc.is_tracked(part)
            and id(part) not in seen
            and not issubclass(type(part), _NOT_COUNTED)
        ):
            seen.add(id(part))
            pending += gc.get_referents(part)
    return bool(pending)


class Saver(pickle.Pickler):
    def __init__(self, store: Store, cell_folder: str) -> None:
        """A notebook's cells are given the names of files in `cell_folder`."""
        self._buffer = io.BytesIO()
        super().__init__(self._buffer, 4)
        self.sources: dict[str, str] = {}  # The user's files, and their names in the store.
        self.imports: set[str] = set()
        self.tensors: list[torch.Tensor] = []
        self._store = store
        self._cell_folder = cell_folder
        self._files: dict[str, tuple[str, bytes] | None] = {}
        self._storages: dict[int, Any] = {}
        self._measured: dict[int, tuple[Any, bool]] = {}
        self._sharded: set[int] = set()
        self._with_grads = False

    def save_call(self, target: Any, args: Any, kwargs: Any, options: Any) -> bytes:
        # An optimizer's step needs them, and for a module they would only double the size.
        self._with_grads = not isinstance(target, torch.nn.Module)
        with _disable_current_modes(), torch._C.DisableTorchFunction(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.dump((torch_objects.users_ops(), target, args, kwargs, options))
        return self._buffer.getvalue()

    def persistent_id(self, obj: Any) -> Any:
        kind = type(obj)
        if kind in _ATOMS:
            return None
        if kind is _Ask:
            return obj.method
        is_long = kind in _CONTAINERS and len(obj) > _MOST_ITEMS
        return "placeholder" if is_long or self._measured.get(id(obj), (0, False))[1] else None

    def reducer_override(self, obj: Any) -> Any:
        if _is_pickles(obj):
            return NotImplemented
        try:
            return self._reduced(obj)
        except OSError:
            if issubclass(type(obj), torch.Tensor | types.FunctionType):
                raise  # The store cannot be written.
        except Exception:
            pass
        return parts.Placeholder, ()

    def _named(self, module: str, name: str) -> Reduced:
        self.imports.add(module)
        return parts.ask, (_Ask("named"), module, name)

    def _reduced(self, obj: Any) -> Any:
        kind = type(obj)
        if issubclass(kind, torch.Tensor):
            self.tensors.append(obj)
        if issubclass(kind, torch.Tensor) and torch_objects.has_plain_memory(obj):
            return torch_objects.of_tensor(obj, self._storage_of(obj), self._with_grads)
        if name := torch_objects.name_in_torch(obj):
            return self._named("torch", name)
        if issubclass(kind, types.ModuleType):
            is_users = code.is_users_module(obj)
            return self._module(vars(obj)) if is_users else self._named(obj.__name__, "")
        may_have_name = callable(obj) and not issubclass(kind, torch.nn.Module)
        if may_have_name and (found := code.importable_name(obj)):
            return self._named(*found)
        if compiled := torch_objects.as_compiled(obj):
            return parts.ask, (_Ask("compiled"), *compiled)
        if reduced := torch_objects.of_other(obj) or self._of_code(obj):
            return reduced
        if kind in _LOCKS:
            return getattr(threading, _LOCKS[kind]), ()
        if kind.__module__ == "dataclasses":  # It knows its markers by their identity.
            for name, marker in vars(sys.modules["dataclasses"]).items():
                if marker is obj:
                    return self._named("dataclasses", name)
        is_array = kind.__module__ == "numpy" and getattr(obj, "nbytes", 0) > _MOST_ARRAY_BYTES
        if is_array or issubclass(kind, (io.IOBase, torch.utils.data.Dataset, parts.Placeholder)):
            return parts.Placeholder, ()
        return self._of_instance(obj)

    def _of_instance(self, obj: Any) -> Any:
        kind: Any = type(obj)
        if kind in copyreg.dispatch_table:
            reduced = copyreg.dispatch_table[kind](obj)
        elif isinstance(obj, unittest.TestCase):
            # Its runner stays behind. With none, the first subtest to fail ends the test.
            reduced = parts.new, (kind,), vars(obj) | {"_outcome": None, "_cleanups": []}
        elif isinstance(obj, torch.nn.Module) and kind.__reduce__ is object.__reduce__:
            reduced = torch_objects.of_module(obj, self._sharded)
        else:
            reduced = obj.__reduce_ex__(4)
        if isinstance(reduced, str):
            homes = (getattr(obj, "__module__", None), kind.__module__, "builtins")
            home = next(h for h in homes if getattr(sys.modules.get(h or ""), reduced, 0) is obj)
            return self._named(str(home), reduced)
        if len(reduced) > 2 and isinstance(reduced[2], dict):
            for held in reduced[2].values():
                if gc.is_tracked(held) and id(held) not in self._measured:
                    self._measured[id(held)] = held, _reaches_far(held)
        return reduced

    def _storage_of(self, value: torch.Tensor) -> Any:
        storage = value.untyped_storage()
        if storage._cdata not in self._storages:
            name, limits = self._store.save_tensor(value), None
            if name is None and value.numel() and not value.dtype.is_floating_point:
                limits = None if value.is_complex() else (int(value.min()), int(value.max()) + 1)
            words = name, storage.nbytes(), value.device.type, value.dtype, limits
            self._storages[storage._cdata] = _Later(parts.ask, (_Ask("storage"), *words)), storage
        return self._storages[storage._cdata][0]

    def _of_code(self, obj: Any) -> Reduced | None:
        kind = type(obj)
        if kind is types.FunctionType:
            return self._of_function(obj)
        if issubclass(kind, type):
            return self._of_class(obj)
        if kind is types.CellType:
            contents: tuple[Any, ...] = ()
            with contextlib.suppress(ValueError):
                contents = (obj.cell_contents,)
            return parts.cell, (), contents, None, None, parts.fill_cell
        if kind is types.MethodType:
            return parts.ask, (_Ask("method"), obj.__func__, obj.__self__)
        if kind in (staticmethod, classmethod):
            return kind, (obj.__func__,)
        if kind is property:
            return property, (obj.fget, obj.fset, obj.fdel)
        if kind is types.MappingProxyType:
            return parts.read_only, (dict(obj),)
        if kind.__name__ == "_lru_cache_wrapper":
            return functools.lru_cache, (obj.__wrapped__,)
        return None

    def _module(self, known: dict[str, Any]) -> Reduced:
        file = self._file(known.get("__file__") or "")
        words = id(known), known.get("__name__"), known.get("__package__"), file and file[0]
        return parts.ask, (_Ask("module"), *words)

    def _file(self, name: str) -> tuple[str, bytes] | None:
        """The path and the text of a file or a cell of the user's."""
        if name not in self._files:
            self._files[name] = None
            if origins.is_users_file(name) and os.access(name, os.R_OK):
                self._files[name] = os.path.realpath(name), Path(name).read_bytes()
            elif not os.path.exists(name) and name in linecache.cache:
                path = os.path.join(self._cell_folder, f"cell_{len(self.sources) + 1}.py")
                self._files[name] = path, "".join(linecache.getlines(name)).encode()
            if file := self._files[name]:
                self.sources[file[0]] = self._store.save_bytes(file[1])
        return self._files[name]

    def _of_function(self, function: types.FunctionType) -> Reduced:
        body, known = function.__code__, function.__globals__
        home = sys.modules.get(known.get("__name__") or "")
        is_installed = home is not None and vars(home) is known and not code.is_users_module(home)
        file = None if is_installed else self._file(body.co_filename)
        found_at = file and (file[0], self.sources[file[0]], code.way_to(body, file[1], file[0]))
        names = ("__name__", "__qualname__", "__module__", "__defaults__", "__kwdefaults__")
        state = {name: getattr(function, name) for name in names}
        # Triton goes by its own, and any others would only bring in more objects.
        state["__annotations__"] = {
            name: kind
            for name, kind in function.__annotations__.items()
            if isinstance(kind, str) or str(getattr(kind, "__module__", "")).startswith("triton")
        }
        state["attributes"] = {
            name: value for name, value in vars(function).items() if "_torchdynamo" not in name
        }
        state["globals"] = {} if is_installed else code.globals_of(function)
        state["modules"] = [] if is_installed else code.modules_of(function)
        module = home if is_installed else _Later(*self._module(known))
        cells = dict(zip(body.co_freevars, function.__closure__ or ()))
        words = _Ask("function"), marshal.dumps(body), found_at, module, cells
        return parts.ask, words, state, None, None, parts.fill_function

    def _of_class(self, kind: type) -> Reduced:
        if not kind.__flags__ & 1 << 9:  # It was not made by a class statement.
            return self._named("types", next(n for n, k in vars(types).items() if k is kind))
        first, rest = code.members_of(kind)
        words = _Ask("kind"), id(kind), type(kind), kind.__name__, kind.__bases__, first
        return parts.ask, words, rest, None, None, parts.fill_class


class _Nowhere:
    def save_tensor(self, value: torch.Tensor) -> str:
        return "-"

    def save_bytes(self, data: bytes) -> str:
        return "-"


def tensors_in(value: Any) -> list[torch.Tensor]:
    """All that a snapshot of it would hold, in an order that a copy shares."""
    saver = Saver(_Nowhere(), "")
    saver.save_call(torch.nn.Module(), value, {}, {})
    return saver.tensors


def _is_pickles(obj: Any) -> bool:
    """Whether it is one of the parts that reductions are made of, which must not be reduced."""
    is_code = type(obj) in (type, types.FunctionType)
    return is_code and obj.__module__ in (parts.__name__, "copyreg")


class _Later:
    """Pickles as the result of a call."""

    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self._reduced = function, args

    def __reduce_ex__(self, _: Any) -> Reduced:
        return self._reduced
