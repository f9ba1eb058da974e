"""Makes a call again from its snapshot. That runs the user's code, so it is only done confined."""

import ast
import builtins
import functools
import importlib
import io
import json
import marshal
import pickle
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from . import code, parts

Call = tuple[Any, tuple[Any, ...], dict[str, Any], dict[str, Any]]


def _moved(body: types.CodeType, file: str) -> types.CodeType:
    constants = (_moved(c, file) if isinstance(c, types.CodeType) else c for c in body.co_consts)
    return body.replace(co_filename=file, co_consts=tuple(constants))


def _decorators(source: bytes, line: int) -> list[ast.expr]:
    """Of the function whose code starts at this line."""
    lists = (getattr(node, "decorator_list", []) for node in ast.walk(ast.parse(source)))
    return next((found for found in lists if found and found[0].lineno == line), [])


class Loader:
    """The calls that one loader gives share their classes and their code, as in the host."""

    def __init__(self, read: Callable[[str], Any], root: str = "", is_copy: bool = False) -> None:
        """`read` gives what the store holds under a name. `root` stands before the user's paths.

        A copy is uncompiled, has none of a workaround's changes, and shares no module.
        """
        self._read, self._root, self._is_copy = read, root, is_copy
        self._made_up = 0
        self._made: dict[Any, Any] = {}

    def load(self, pickled: bytes) -> Call:
        loader = self

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, name: str) -> Any:
                return parts.Placeholder() if name == "placeholder" else getattr(loader, name)

        # An op lasts only as long as something refers to it.
        ops, target, args, kwargs, options = Unpickler(io.BytesIO(pickled)).load()
        self._made[id(ops)] = ops
        return target, args, kwargs, options

    def named(self, module: str, name: str) -> Any:
        try:
            found = importlib.import_module(module)
            return functools.reduce(getattr, filter(None, name.split(".")), found)
        except (ImportError, AttributeError):
            parts.differences.append(f"{module}.{name} is not installed here")
            return parts.Placeholder

    def compiled(self, target: Any, is_disabled: bool, options: dict[str, Any]) -> Any:
        if self._is_copy:
            return target
        return torch.compiler.disable(target) if is_disabled else torch.compile(target, **options)

    def method(self, function: Any, owner: Any) -> Any:
        return types.MethodType(function, owner)

    def storage(self, name: str | None, size: int, device: str, dtype: Any, limits: Any) -> Any:
        # A file that has been cut short is as good as none.
        if name and (data := self._read(name)) is not None and len(data) == size:
            return data.to(device).untyped_storage()
        parts.differences.append("some of its tensors are made up")
        count, self._made_up = -(size // -dtype.itemsize), self._made_up + 1
        how = {"device": device, "generator": torch.Generator(device).manual_seed(self._made_up)}
        # Floats are about as large as weights are when training begins.
        made = torch.randint(*limits, (count,), **how) if limits else torch.randn(count, **how) / 50
        return made.to(dtype).untyped_storage()

    def module(self, key: int, name: str | None, package: str | None, file: str | None) -> Any:
        if (key, name) not in self._made:
            is_main = name in (None, "__main__", "__mp_main__")
            made = self._made[key, name] = types.ModuleType("__host__" if is_main else str(name))
            # A workaround may name torch where the file's code did not.
            vars(made).update({code.SAVED: True, "__package__": package, "torch": torch})
            vars(made).update(__path__=[], __builtins__=vars(builtins))
            if file:
                made.__file__ = self._root + file
            while not self._is_copy and sys.modules.setdefault(made.__name__, made) is not made:
                made.__name__ += "_"
        return self._made[key, name]

    def kind(self, key: int, meta: Any, name: str, bases: Any, first: dict[str, Any]) -> Any:
        def fill(members: Any) -> None:
            for member, value in first.items():
                members[member] = value

        if (key, name) not in self._made:
            self._made[key, name] = types.new_class(name, bases, {"metaclass": meta}, fill)
        return self._made[key, name]

    def _code(self, saved: bytes, found_at: Any) -> tuple[types.CodeType, list[ast.expr]]:
        """Its code as the file now has it, and any decorators that it has gained there."""
        body: types.CodeType = marshal.loads(saved)
        if not found_at:
            return body, []
        path, name, way = found_at
        file = self._root + path
        before, now = bytes(self._read(name).tolist()), b""
        if way and not self._is_copy and Path(file).is_file():
            now = Path(file).read_bytes()
        changed = code.ways_in(now, file).get(way) if now and now != before else None
        if changed is None or not set(changed.co_freevars) <= set(body.co_freevars):
            return _moved(body, file), []
        # Parsing a large file takes long, and a new decorator would be its first line.
        lines = before.splitlines(), now.splitlines()
        if lines[0][body.co_firstlineno - 1] == lines[1][changed.co_firstlineno - 1]:
            return changed, []
        had, has = (
            _decorators(before, body.co_firstlineno),
            _decorators(now, changed.co_firstlineno),
        )
        return changed, has[: len(has) - len(had)]

    def function(self, saved: bytes, found_at: Any, module: Any, cells: dict[str, Any]) -> Any:
        key = marshal.loads(saved), id(module)
        if key not in self._made:
            self._made[key] = self._code(saved, found_at)
        body, decorators = self._made[key]
        closure = tuple(cells[name] for name in body.co_freevars)
        made = types.FunctionType(body, vars(module), closure=closure)
        for decorator in reversed(decorators):
            made = eval(ast.unparse(decorator), vars(module))(made)
        return made


def new_loader(snapshot: str, root: str = "", is_copy: bool = False) -> Loader:
    def read(name: str) -> Any:
        file = Path(snapshot).parents[1] / name
        size = file.stat().st_size if file.is_file() else None
        if not size:
            return None if size is None else torch.empty(0, dtype=torch.uint8, device="cpu")
        return torch.from_file(str(file), size=size, dtype=torch.uint8, device="cpu").clone()

    return Loader(read, root, is_copy)


_loaders: dict[Path, Loader] = {}


def load(snapshot: str, root: str = "", loader: Loader | None = None) -> Call:
    """The function or module, its arguments and keywords, and the options of its compiler."""
    bundle = Path(snapshot).parents[1]
    facts = json.loads(Path(snapshot).read_bytes())
    sys.path += [folder for folder in facts["path"] if folder not in sys.path]
    loader = loader or _loaders.setdefault(bundle, new_loader(snapshot, root))
    call = loader.load((bundle / facts["pickle"]).read_bytes())
    if facts["late"]:
        parts.differences.append("it was saved after it had begun")
    for device, name in facts["random"].items():
        state = torch.frombuffer(bytearray((bundle / name).read_bytes()), dtype=torch.uint8)
        (torch if device == "cpu" else torch.cuda).set_rng_state(state)
    return call
