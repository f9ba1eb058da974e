"""Copies the functions and classes that a Lifter meets, with their globals written in."""

import ast
import contextlib
import copy
import dataclasses
import dis
import enum
import functools
import importlib
import types
import unittest
from typing import TYPE_CHECKING, Any

from ..base import origins
from ..base.decorators import MOST_DECORATORS, inside_decorator, is_kernel, unwrapped
from ..ir.literals import CannotWriteError

if TYPE_CHECKING:
    from .lifting import Lifter

_HEAP_TYPE = 1 << 9
_OWNER = "test_case"
# These would get in the way of setting an object's attributes, or only describe the class.
_NEVER_LIFTED = {
    *("__getattribute__", "__setattr__", "__init_subclass__", "__new__", "__slots__"),
    *("__module__", "__doc__", "__dict__", "__annotations__", "__class__", "__weakref__"),
}


def can_lift_class(kind: type) -> bool:
    return origins.can_lift_module(str(kind.__module__)) and bool(kind.__flags__ & _HEAP_TYPE)


def is_real_base(kind: type) -> bool:
    """Whether it is imported, and does more than describe a class."""
    return not can_lift_class(kind) and kind.__module__ not in ("abc", "typing")


@functools.cache
def _inherited_names(kind: type) -> set[str]:
    """Code that is not lifted may call a member of such a name."""
    return {name for base in kind.__mro__ if not can_lift_class(base) for name in vars(base)}


@functools.cache
def _global_names(code: types.CodeType) -> set[str]:
    loads = ("_GLOBAL", "LOAD_NAME")
    names = {step.argval for step in dis.get_instructions(code) if step.opname.endswith(loads)}
    inner = (constant for constant in code.co_consts if isinstance(constant, types.CodeType))
    return names.union(*map(_global_names, inner))


def mentions(node: ast.AST) -> set[str]:
    """The names by which this code could reach an attribute or a class."""
    names = set()
    for part in ast.walk(node):
        if isinstance(part, ast.Attribute):
            names.add(part.attr)
        elif isinstance(part, ast.Name) and part.id[:1].isupper():
            names.add(part.id)
        elif isinstance(part, ast.Constant) and isinstance(part.value, str):
            names.add(part.value)
    return names


def _rename(node: ast.AST, old: str, new: str) -> None:
    """A function inside that has a parameter of the old name keeps it."""
    for part in ast.iter_child_nodes(node):
        if isinstance(part, ast.Name) and part.id == old:
            part.id = new
        elif not isinstance(part, origins.Function) or all(a.arg != old for a in part.args.args):
            _rename(part, old, new)


def expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


class Resolver(ast.NodeTransformer):
    """Replaces the names in `scope` by expressions for their values."""

    def __init__(self, lifter: "Lifter", scope: dict[str, Any], pinned: set[str]) -> None:
        """The `pinned` names are assigned to, so each must stay a variable."""
        self._lifter = lifter
        self._scope = scope
        self._pinned = pinned

    def _value_of(self, node: ast.expr) -> tuple[Any] | None:
        """Sees through the modules of libraries, and through a test's `self`."""
        if isinstance(node, ast.Name) and node.id in self._scope and node.id not in self._pinned:
            return (self._scope[node.id],)
        if isinstance(node, ast.Attribute) and (owner := self._value_of(node.value)):
            module = owner[0]
            is_library = isinstance(module, types.ModuleType) and origins.can_lift_module(
                module.__name__
            )
            is_test = isinstance(module, unittest.TestCase)
            if (is_library or is_test) and hasattr(module, node.attr):
                return (getattr(module, node.attr),)
        return None

    def _resolve(self, node: ast.Name | ast.Attribute, hint: str) -> ast.AST:
        if isinstance(node.ctx, ast.Load) and (found := self._value_of(node)):
            with contextlib.suppress(CannotWriteError):
                return expression(self._lifter.write(found[0], hint))
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id in self._pinned and node.id in self._scope:
            self._lifter.code.pin(node.id, self._scope[node.id])
        return self._resolve(node, node.id)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        return self._resolve(node, node.attr)


@dataclasses.dataclass
class Definitions:
    lifter: "Lifter"
    library_names: list[str] = dataclasses.field(default_factory=list)
    _pinned: set[str] = dataclasses.field(default_factory=set)

    def pin(self, name: str, value: Any) -> None:
        if name not in self._pinned:
            self._pinned.add(name)
            self.lifter.reserve({name})
            with contextlib.suppress(CannotWriteError):
                self.lifter.add(f"{name} = {self.lifter.write(value, name)}")

    def stands_as_value(self, member: Any) -> bool:
        """Whether objects get what this member of their class gives, in place of its code."""
        if isinstance(member, property | functools.cached_property):
            function = unwrapped(member)
            return function is not None and not self._is_code_wanted(function)
        return isinstance(member, types.MemberDescriptorType)

    def computed_attributes(self, kind: type) -> set[str]:
        """The mentioned names that an object may have though it does not hold them."""
        members = {
            n: m for k in reversed(kind.__mro__) if can_lift_class(k) for n, m in vars(k).items()
        }
        names = {
            n for n in self.lifter.mentioned & members.keys() if self.stands_as_value(members[n])
        }
        if "__getattr__" in members or "__getattribute__" in members:
            names |= {name for name in self.lifter.mentioned if not hasattr(kind, name)}
        return names

    def _is_code_wanted(self, getter: types.FunctionType) -> bool:
        coverage, code = self.lifter.coverage, getter.__code__
        key = (code.co_filename, code.co_firstlineno, code.co_name)
        return key in coverage.stopped_in or (
            coverage.has_run(code) and not coverage.resolves_branches
        )

    def _scope(self, function: types.FunctionType, node: ast.AST) -> dict[str, Any]:
        known = function.__globals__
        scope = {name: known[name] for name in _global_names(function.__code__) if name in known}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
            with contextlib.suppress(ValueError):
                scope |= {name: cell.cell_contents} if name != "__class__" else {}
        # What the function imports from a library is lifted like a global.
        for holder in ast.walk(node):
            body = getattr(holder, "body", None)
            for at, line in enumerate(body if isinstance(body, list) else []):
                if not isinstance(line, ast.ImportFrom):
                    continue
                with contextlib.suppress(ImportError, AttributeError, TypeError):
                    name = "." * line.level + (line.module or "")
                    module = importlib.import_module(name, known.get("__package__"))
                    scope |= {a.asname or a.name: getattr(module, a.name) for a in line.names}
                    body[at] = ast.Pass()  # type: ignore[index]
        return scope

    def _copy(
        self, function: types.FunctionType, is_kernel: bool = False, owner: Any = None
    ) -> origins.Function:
        """Its body is resolved later, since it may refer to what is being defined now.

        An `owner` takes the place of its first parameter.
        """
        original = origins.function_of(function.__code__)
        assert original
        self.lifter.spend()
        # Python runs no line of a Triton kernel, and Triton reads its annotations.
        pruned = self.lifter.coverage.pruned
        node = copy.deepcopy(original) if is_kernel else pruned(original, function.__code__)
        if self.lifter.restater:
            self.lifter.restater.restate(node, function.__code__.co_filename)
        self.lifter.mentioned |= mentions(
            ast.Module(node.body, []) if isinstance(node, ast.FunctionDef) else node.body
        )
        scope = self._scope(function, node)
        if owner is not None and node.args.args:
            _rename(node, node.args.args.pop(0).arg, _OWNER)
            scope[_OWNER] = owner
            # `f = self.f` must not become `f = f`.
            variables = {n.id for n in ast.walk(node) if isinstance(n, ast.Name)}
            self.lifter.reserve(variables & mentions(node))
        if is_kernel:
            Resolver(self.lifter, function.__globals__, set()).visit(node.args)
        else:
            self._plain_signature(node, function)
        pinned = self._outer_assignments(node, function.__code__)
        rebound, table = self.lifter.rebound
        resolver = Resolver(
            self.lifter, scope, pinned | (rebound if function.__globals__ is table else set())
        )

        def resolve() -> None:
            if isinstance(node, ast.Lambda):
                node.body = resolver.visit(node.body)
            else:
                node.body = [resolver.visit(statement) for statement in node.body]

        self.lifter.later.append(resolve)
        if isinstance(node, ast.FunctionDef):
            outside = Resolver(self.lifter, function.__globals__, set())
            node.decorator_list = [
                outside.visit(decorator)
                for decorator in node.decorator_list
                if self._is_standard(decorator, function.__globals__)
            ]
        return node

    @staticmethod
    def _is_standard(decorator: ast.expr, scope: dict[str, Any]) -> bool:
        """A library's own decorators mostly document, check or log, so they are left out."""
        root = ast.unparse(decorator).partition("(")[0].partition(".")[0]
        if root not in scope:
            return root in ("staticmethod", "classmethod", "property")
        value = scope[root]
        home = (
            value.__name__
            if isinstance(value, types.ModuleType)
            else getattr(value, "__module__", "")
        )
        return not origins.can_lift_module(home or "") and "wraps" not in ast.unparse(decorator)

    @staticmethod
    def _outer_assignments(node: ast.AST, code: types.CodeType) -> set[str]:
        """The cells of a closure become globals."""
        names: set[str] = set()
        for holder in ast.walk(node):
            body = getattr(holder, "body", None)
            for at, line in enumerate(body if isinstance(body, list) else []):
                outer = isinstance(line, ast.Nonlocal) and set(line.names) <= set(code.co_freevars)
                if outer or isinstance(line, ast.Global):
                    body[at] = ast.Global(line.names)  # type: ignore[index]
                    names.update(line.names)
        return names

    def _plain_signature(self, node: origins.Function, function: types.FunctionType) -> None:
        def default(value: Any) -> ast.expr:
            with contextlib.suppress(CannotWriteError):
                return expression(self.lifter.write(value))
            return ast.Constant(None)

        for part in ast.walk(node):
            if isinstance(part, ast.arg):
                part.annotation = None
            elif isinstance(part, ast.FunctionDef):
                part.returns = None
        keywords = function.__kwdefaults__ or {}
        node.args.defaults = [default(value) for value in function.__defaults__ or ()]
        node.args.kw_defaults = [
            default(keywords[a.arg]) if a.arg in keywords else None for a in node.args.kwonlyargs
        ]

    def lift_function(self, function: types.FunctionType, decorated: Any, owner: Any = None) -> str:
        if origins.function_of(function.__code__) is None:
            raise CannotWriteError
        name = self.lifter.new_name(function.__code__.co_name.replace("<lambda>", "function"))
        self.lifter.remember(decorated, name)
        self.library_names += [name] * origins.is_installed(function.__code__.co_filename)
        node = self._copy(function, is_kernel(decorated), owner)
        if isinstance(node, ast.Lambda):
            self.lifter.statements.append(ast.Assign([ast.Name(name, ast.Store())], node, lineno=0))
        else:
            node.name = name
            node.decorator_list = [
                decorator
                for decorator in self._decorators_of(decorated, node)
                if not isinstance(decorator, ast.Name)
            ]
            self.lifter.statements.append(node)
        return name

    def _decorators_of(self, value: Any, node: ast.FunctionDef) -> list[ast.expr]:
        """A function that torch.compile was given has only the decorators below that one."""
        for _ in range(MOST_DECORATORS):
            if id(value) in self.lifter.compiled:
                return node.decorator_list
            value = inside_decorator(value)
        names = [ast.unparse(getattr(d, "func", d)) for d in node.decorator_list]
        return node.decorator_list[
            names.index("torch.compile") + 1 if "torch.compile" in names else 0 :
        ]

    def _members(self, kind: type) -> dict[str, Any]:
        """Those of the class's own that the code may use."""
        members = {}
        for name, member in vars(kind).items():
            special = name.startswith("__") or name in _inherited_names(kind)
            named = special or name in self.lifter.mentioned
            if not named or name in _NEVER_LIFTED or self.stands_as_value(member):
                continue
            if function := unwrapped(member):
                if self.lifter.coverage.has_run(function.__code__):
                    members[name] = member
            elif not special and not callable(member):
                members[name] = member
        return members

    def _is_constructed(self, kind: type) -> bool:
        return dataclasses.is_dataclass(kind) and kind.__name__ in self.lifter.mentioned

    def has_own_init(self, kind: type) -> bool:
        lifted = filter(can_lift_class, kind.__mro__)
        return any("__init__" in self._members(k) or self._is_constructed(k) for k in lifted)

    def _bases(self, kind: type) -> list[type]:
        """The nearest ancestors that add anything."""
        found: list[type] = []
        for base in kind.__bases__:
            if not can_lift_class(base):
                found += [base] if is_real_base(base) else []
            elif self._members(base) or base.__name__ in self.lifter.mentioned:
                found.append(base)
            else:
                found += self._bases(base)
        found = [*dict.fromkeys(found)]
        return [b for b in found if b is not object and not any(b in o.__mro__[1:] for o in found)]

    def lift_class(self, kind: type) -> str:
        lifter = self.lifter
        lifter.spend()
        bases = ", ".join(lifter.write(base) for base in self._bases(kind))
        name = lifter.remember(kind, lifter.new_name(kind.__name__))
        (node,) = ast.parse(f"class {name}({bases}): pass").body
        assert isinstance(node, ast.ClassDef)
        body = self._fields(kind, node)
        for member_name, member in self._members(kind).items():
            function = unwrapped(member)
            if (
                function
                and function.__code__.co_name == member_name
                and origins.function_of(function.__code__)
            ):
                method = self._copy(function)
                assert isinstance(method, ast.FunctionDef)
                body.append(method)
                self.library_names += [name] * origins.is_installed(function.__code__.co_filename)
            elif not isinstance(member, enum.Enum):
                with contextlib.suppress(CannotWriteError):
                    body += ast.parse(f"{member_name} = {lifter.write(member)}").body
        node.body = body or node.body
        lifter.statements.append(node)
        return name

    def _fields(self, kind: Any, node: ast.ClassDef) -> list[ast.stmt]:
        """Those that a class's decorator or metaclass has turned into something else."""
        lines = []
        if issubclass(kind, enum.Enum):
            lines = [f"{member.name} = {self.lifter.write(member.value)}" for member in kind]
        elif self._is_constructed(kind):
            self.lifter.imports.add("dataclasses")
            node.decorator_list = [expression("dataclasses.dataclass")]
            for field in dataclasses.fields(kind):
                given = None if field.default is dataclasses.MISSING else field.default
                lines.append(f"{field.name}: object = {self.lifter.write(given)}")
        return ast.parse("\n".join(lines)).body
