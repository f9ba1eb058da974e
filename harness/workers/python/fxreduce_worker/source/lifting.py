"""Writes live objects as a program that needs only torch: their code, and their state.

It keeps the functions that ran, and the attributes whose names that code mentions. Whether the
result still fails is for a trial to say.
"""

import ast
import builtins
import collections
import contextlib
import enum
import functools
import inspect
import keyword
import re
import sys
import types
import unittest
from collections.abc import Callable
from typing import Any

import torch

from ..base import origins
from ..base.decorators import unwrapped
from ..ir import literals
from ..ir.literals import CannotWriteError
from . import definitions, known_objects
from .assertions import Restater
from .compilers import Compilation
from .pruning import Coverage

_MOST_STATEMENTS = 3000
_MOST_DEFINITIONS = 120
# More code than this in one container is a library's registry.
_MOST_CALLABLES = 16
_PUBLIC = ("torch", "torch.nn", "torch.nn.functional", "torch.autograd", "torch.optim")
_CONTAINERS = (torch.nn.Sequential, torch.nn.ModuleList, torch.nn.ModuleDict)


class TooLargeError(Exception):
    """What can be reached from here is too much to make a repro of."""


def _last_word(kind: type) -> str:
    words: list[str] = re.findall(r"[A-Z][a-z]+", kind.__name__)
    return words[-1].lower() if words else "value"


class Lifter:
    def __init__(
        self,
        coverage: Coverage,
        exact: bool,
        compiled: dict[int, tuple[Any, Compilation]],
        mentioned: set[str],
        restater: Restater | None = None,
    ) -> None:
        """`mentioned` are the names that the code is known to use. Lifting it may add more."""
        self.coverage = coverage
        self.restater = restater
        self.mentioned = set(mentioned)
        self.tensors = literals.Tensors(exact, strided=not coverage.resolves_branches)
        self.statements: list[ast.stmt] = []
        self.imports = {"torch"}
        # Globals that the code after the objects assigns to, with the table that they live in.
        self.rebound: tuple[set[str], object] = set(), None
        self.later: collections.deque[Callable[[], None]] = collections.deque()
        self.code = definitions.Definitions(self)
        self.compiled = compiled
        self._definitions = 0
        self._counts: collections.Counter[str] = collections.Counter()
        self._known: dict[int, tuple[Any, str]] = {}
        self._names = {"torch", *dir(builtins), *keyword.kwlist}

    def new_name(self, hint: str) -> str:
        stem = hint if hint.isidentifier() else "value"
        name = stem
        while name in self._names or name in self.imports:
            self._counts[stem] += 1
            name = f"{stem}{self._counts[stem] + 1}"
        self._names.add(name)
        return name

    def reserve(self, names: set[str]) -> None:
        self._names |= names

    def add(self, text: str) -> None:
        if len(self.statements) > _MOST_STATEMENTS:
            raise TooLargeError
        self.statements += ast.parse(text).body

    def spend(self) -> None:
        """Counts a function or class."""
        self._definitions += 1
        if self._definitions > _MOST_DEFINITIONS:
            raise TooLargeError

    def remember(self, value: Any, name: str) -> str:
        self._known[id(value)] = value, name
        return name

    def variable(self, value: Any, hint: str, text: str) -> str:
        name = self.remember(value, self.new_name(hint))
        self.add(f"{name} = {text}")
        return name

    def named(self, value: Any, hint: str, text: str) -> str:
        """A variable for it if there is a `hint`, and otherwise the expression itself."""
        return self.variable(value, hint, text) if hint else text

    def finish(self) -> None:
        while self.later:
            self.later.popleft()()

    def write(self, value: Any, hint: str = "") -> str:
        """An expression for `value`. With a `hint`, one that has an identity gets a variable."""
        if (text := literals.scalar(value)) is not None:
            return text
        if id(value) in self._known:
            return self._known[id(value)][1]
        if id(value) in self.compiled:
            return self.variable(
                value, hint or "compiled", self.compiling(self.compiled[id(value)][1])
            )
        if (text := known_objects.distributed(self, value)) is not None:
            return self.named(value, hint, text)
        if isinstance(value, torch.Tensor):
            text = self.tensors.write(value)
            if type(value) not in (torch.Tensor, torch.nn.Parameter):
                text += f".as_subclass({self.write(type(value))})"
            if dims := sorted(vars(value).get("_dynamo_dynamic_indices", ())):
                text = self.variable(value, hint or "x", text)
                self.add(f"torch._dynamo.mark_dynamic({text}, {dims})")
                return text
            return self.named(value, hint, text)
        for writer in (
            functools.partial(known_objects.dimension, self),
            self._named,
            self._container,
            self._callable,
            functools.partial(known_objects.well_known, self),
        ):
            if (text := writer(value, hint)) is not None:
                return text
        return self._instance(value, hint or _last_word(type(value)))

    def arguments(self, args: Any, kwargs: dict[str, Any]) -> str:
        texts = [self.write(arg) for arg in args]
        return ", ".join(texts + [f"{key}={self.write(arg)}" for key, arg in kwargs.items()])

    def compiling(self, compilation: Compilation) -> str:
        return f"torch.compile({self.arguments([compilation.target], compilation.options)})"

    def imported(self, module: str) -> str:
        public = module in _PUBLIC or getattr(torch, module.removeprefix("torch."), None)
        self.imports.add("torch" if module.startswith("torch.") and public else module)
        return module

    def _named(self, value: Any, hint: str) -> str | None:
        """Modules, classes and functions: by their name if a repro may import them."""
        if isinstance(value, types.ModuleType):
            return self.imported(value.__name__)
        if isinstance(value, enum.Enum):
            return f"{self.write(type(value))}.{value.name}"
        if isinstance(value, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
            return f"torch.ops.{value}"
        if isinstance(value, types.MethodType):
            is_tests = isinstance(value.__self__, unittest.TestCase)
            return self._of_test_case(value) if is_tests else None
        if isinstance(value, type) and definitions.can_lift_class(value):
            return self.code.lift_class(value)
        if not isinstance(value, type) and (function := unwrapped(value)):
            return self.code.lift_function(function, value)
        name = getattr(value, "__name__", None)
        if not isinstance(name, str):
            return None
        home = getattr(value, "__module__", None) or ""
        for module in ("builtins", *_PUBLIC, home.lstrip("_"), home.partition(".")[0], home):
            if module != "__main__" and getattr(sys.modules.get(module), name, None) is value:
                return name if module == "builtins" else f"{self.imported(module)}.{name}"
        return None

    def _of_test_case(self, method: Any) -> str:
        """Its methods become functions, so that no test class is left."""
        name = method.__name__
        if hasattr(unittest.TestCase, name) and not origins.is_users_file(
            method.__code__.co_filename
        ):
            if id(method.__self__) not in self._known:
                self.variable(method.__self__, "case", f"{self.imported('unittest')}.TestCase()")
            return f"{self._known[id(method.__self__)][1]}.{name}"
        if id(method.__func__) in self._known:
            return self._known[id(method.__func__)][1]
        if not (function := unwrapped(method)):
            raise CannotWriteError
        return self.code.lift_function(function, method.__func__, method.__self__)

    def _items(self, value: Any) -> str:
        held = dict.values(value) if isinstance(value, dict) else value
        code = sum(isinstance(item, type | types.FunctionType) for item in held)
        if len(value) > known_objects.MOST_ITEMS or code > _MOST_CALLABLES:
            raise CannotWriteError
        if isinstance(value, dict):
            pairs = (f"{self.write(key)}: {self.write(item)}" for key, item in dict.items(value))
            return "{" + ", ".join(pairs) + "}"
        kind = tuple if isinstance(value, tuple) else list
        return literals.bracketed(kind, [self.write(item) for item in value])

    def _container(self, value: Any, hint: str) -> str | None:
        kind = type(value)
        if kind is slice:
            return f"slice({self.arguments([value.start, value.stop, value.step], {})})"
        if kind in (tuple, list, dict):
            text = self._items(value)
        elif kind in (set, frozenset, collections.OrderedDict, collections.deque):
            text = f"{self.write(kind)}({self._items(value)})"
        elif kind is collections.defaultdict:
            text = f"{self.write(kind)}({self.write(value.default_factory)}, {self._items(value)})"
        elif isinstance(value, tuple) and hasattr(value, "_fields"):
            self.imports.add("collections")
            text = (
                f"collections.namedtuple({kind.__name__!r}, {value._fields})(*{self._items(value)})"
            )
        elif kind.__module__ in ("argparse", "types") and kind.__name__.endswith("Namespace"):
            used = {key: item for key, item in vars(value).items() if key in self.mentioned}
            text = f"{self.write(kind)}({self.arguments([], used)})"
        elif isinstance(value, torch.optim.Optimizer) and not definitions.can_lift_class(kind):
            accepted = inspect.signature(kind).parameters
            options = {
                key: option
                for key, option in value.defaults.items()
                if key in accepted and option != accepted[key].default
            }
            held = [
                self.write(p, "weight") for group in value.param_groups for p in group["params"]
            ]
            text = f"{self.write(kind)}([{', '.join(held)}], {self.arguments([], options)})"
        else:
            return None
        return self.variable(value, hint, text) if hint and kind is not tuple else text

    def _callable(self, value: Any, _hint: str) -> str | None:
        if isinstance(value, functools.partial):
            self.imports.add("functools")
            return f"functools.partial({self.arguments([value.func, *value.args], value.keywords)})"
        if isinstance(value, types.MethodType | types.BuiltinMethodType) and value.__self__:
            self.mentioned.add(value.__name__)
            return f"{self.write(value.__self__)}.{value.__name__}"
        return None

    def _construction(self, value: Any, base: type) -> str | None:
        """The arguments by which `base`, the nearest class that is not lifted, makes `value`."""
        if base in (object, torch.nn.Module):
            return ""
        if base in _CONTAINERS:
            if base is torch.nn.ModuleDict:
                return self._items(dict(value.items()))
            return self.arguments(value, {}) if base is _CONTAINERS[0] else self._items([*value])
        if issubclass(base, torch.nn.Module):
            return literals.layer_arguments(value, base)
        return self._items(value) if issubclass(base, dict | list | tuple) else None

    def _instance(self, value: Any, hint: str) -> str:
        kind = next(k for k in type(value).__mro__ if not k.__name__.startswith("Parametrized"))
        base = next(filter(definitions.is_real_base, kind.__mro__))
        if isinstance(value, torch.nn.Module) and not issubclass(base, torch.nn.Module):
            base = next(k for k in kind.__mro__ if k.__module__.startswith("torch.nn."))
        arguments = None if kind is object else self._construction(value, base)
        if arguments is None:
            if kind is not base or not isinstance(value, torch.nn.Module):
                raise CannotWriteError
            return self.variable(value, hint, self.tensors.saved(value))
        name = self.write(kind)
        text = f"{name}({arguments})"
        is_layer = kind is base and base not in (torch.nn.Module, *_CONTAINERS)
        if isinstance(value, torch.nn.Module) and base not in (torch.nn.Module, *_CONTAINERS):
            text += _layer_state(value)
        if is_layer and not self.tensors.exact:
            return text
        if self.code.has_own_init(kind):
            variable = self.variable(value, hint, f"{name}.__new__({name})")
            if base is not object:
                self.add(f"{self.write(base)}.__init__({variable}, {arguments})")
        else:
            variable = self.variable(value, hint, text)
        for attribute, held in self._attributes(value, base).items():
            with contextlib.suppress(CannotWriteError):
                self.add(f"{variable}.{attribute} = {self.write(held)}")
        return variable

    def _attributes(self, value: Any, base: type) -> dict[str, Any]:
        """The state that the code may read, and that making the object does not give it."""
        is_layer = issubclass(base, torch.nn.Module) and base is not torch.nn.Module
        own = dict(getattr(value, "__dict__", {}))
        found = {}
        if isinstance(value, torch.nn.Module):
            weights = {**value._parameters, **value._buffers}
            own = {name: held for name, held in own.items() if name not in _MODULE_STATE}
            own |= {} if base in _CONTAINERS else value._modules
            if is_layer:
                made = _state_of_layer(base)
                own = {name: held for name, held in own.items() if name not in made}
                found = weights if self.tensors.exact else {}
                weights = {name: held for name, held in weights.items() if name not in made}
            own |= weights
        found |= {name: held for name, held in own.items() if name in self.mentioned}
        for name in sorted(self.code.computed_attributes(type(value)) - own.keys()):
            if not hasattr(base, name) and not (is_layer and name in _state_of_layer(base)):
                with contextlib.suppress(Exception):
                    found[name] = getattr(value, name)
        return {
            name: held
            for name, held in found.items()
            if name.isidentifier() and not keyword.iskeyword(name) and not name.startswith("__")
        }


@functools.cache
def _state_of_layer(base: type) -> set[str]:
    """What the constructor of one of torch's layers sets."""
    return {"weight", "bias", "training", *getattr(base, "__constants__", ())}


_MODULE_STATE = set(vars(torch.nn.Module())) - {"training"}


def _layer_state(layer: Any) -> str:
    weight = next(layer.parameters(), None)
    text = "" if layer.training else ".eval()"
    if weight is not None:
        text += f".to({weight.dtype})" * (weight.dtype != torch.float32)
        text += f".to({weight.device.type!r})" * (not weight.is_cpu)
        text += ".requires_grad_(False)" * (not weight.requires_grad)
    return text
