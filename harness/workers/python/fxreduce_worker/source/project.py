"""Finds the modules that belong to a user's program, and merges them into it."""

import ast
import importlib.util
from collections.abc import Iterator
from pathlib import Path

from ..base.origins import is_standard

_MOST_MODULES = 200


def _package_of(tree: ast.Module) -> str:
    """A module that was run with -m sets this at its start."""
    for node in tree.body:
        match node:
            case ast.Assign([ast.Name("__package__")], ast.Constant(str(package))):
                return package
    return ""


def _absolute(node: ast.ImportFrom, package: str) -> str:
    name = "." * node.level + (node.module or "")
    return importlib.util.resolve_name(name, package) if package else name


def _bound_names(tree: ast.Module) -> set[str]:
    """What the top level defines or assigns. Two modules may well import the same name."""
    names = {n.name for n in tree.body if isinstance(n, ast.FunctionDef | ast.ClassDef)}
    for node in tree.body:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            stored = (n for n in ast.walk(node) if isinstance(n, ast.Name))
            names |= {n.id for n in stored if isinstance(n.ctx, ast.Store)}
    return names


def _rename(tree: ast.Module, names: dict[str, str]) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
        elif isinstance(node, ast.Global):
            node.names = [names.get(name, name) for name in node.names]
    for node in tree.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            node.name = names.get(node.name, node.name)


class Project:
    def __init__(self, roots: list[str]) -> None:
        """`roots` are the folders that hold the user's own modules."""
        self._roots = [Path(root) for root in roots]
        self._merged: dict[str, dict[str, str]] = {}  # The new name of each of a module's names.
        self._taken: set[str] = set()
        self._preamble: list[ast.stmt] = []

    def _file(self, module: str) -> Path | None:
        way = module.replace(".", "/")
        files = (
            root / name for root in self._roots for name in (f"{way}.py", f"{way}/__init__.py")
        )
        return next((file for file in files if module[:1] != "." and file.is_file()), None)

    def _is_own(self, module: str) -> bool:
        if self._file(module):
            return True
        top = module.partition(".")[0]
        # A folder with no __init__.py is a package only if nothing else has its name.
        is_folder = any((root / module.replace(".", "/")).is_dir() for root in self._roots)
        return (
            bool(top) and is_folder and not is_standard(top) and not importlib.util.find_spec(top)
        )

    def _load(self, module: str) -> tuple[ast.Module, str]:
        """Its syntax, and the package that its relative imports start from."""
        file = self._file(module)
        if file is None:
            return ast.Module([], []), module
        package = module if file.name == "__init__.py" else module.rpartition(".")[0]
        return ast.parse(file.read_bytes(), file), package

    def _imports(self, tree: ast.Module, package: str) -> Iterator[tuple[str, str]]:
        """Each module that it may import, with a statement that does so."""
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from ((alias.name, f"import {alias.name}") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = _absolute(node, package)
                for alias in node.names:
                    yield module, f"from {module} import {alias.name}"
                    if self._file(f"{module}.{alias.name}"):
                        yield f"{module}.{alias.name}", ""

    def imports_of(self, tree: ast.Module) -> tuple[list[str], list[str]]:
        """Statements that import the libraries which it uses, and the names of its own modules."""
        libraries: dict[str, None] = {}
        own: dict[str, None] = {}
        pending = [(tree, _package_of(tree))]
        while pending and len(own) < _MOST_MODULES:
            for module, statement in self._imports(*pending.pop()):
                if self._is_own(module):
                    parts = module.split(".")
                    names = (".".join(parts[: n + 1]) for n in range(len(parts)))
                    new = dict.fromkeys(name for name in names if name not in own)
                    own |= new
                    pending += map(self._load, new)
                elif not module.startswith(
                    (".", "fxreduce_worker.", "fxreduce.")
                ) and not is_standard(module):
                    libraries[statement] = None
        return [*libraries], [*own]

    def merged(self, tree: ast.Module) -> ast.Module:
        """The program with the code of each of its own modules in place of that one's import."""
        self._taken = _bound_names(tree)
        body = self._with_modules(tree, _package_of(tree))
        return ast.fix_missing_locations(ast.Module([*self._preamble, *body], []))

    def _code_of(self, module: str) -> list[ast.stmt]:
        """Nothing, once it has been given."""
        if not module or module in self._merged:
            return []
        code = self._code_of(module.rpartition(".")[0])
        if module in self._merged:
            return code
        tree, package = self._load(module)
        tree.body = [
            node
            for node in tree.body
            if not (isinstance(node, ast.If) and "__main__" in ast.unparse(node.test))
        ]
        own = _bound_names(tree)
        suffix = module.rpartition(".")[2]
        self._merged[module] = {name: f"{name}_{suffix}" for name in own & self._taken}
        self._taken |= own
        _rename(tree, self._merged[module])
        return code + self._with_modules(tree, package)

    def _with_modules(self, tree: ast.Module, package: str) -> list[ast.stmt]:
        project, aliases = self, {}

        class Merge(ast.NodeTransformer):
            def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
                code: list[ast.stmt] = []
                for alias in node.names:
                    if project._is_own(alias.name):
                        aliases[alias.asname or alias.name] = alias.name
                        code += project._code_of(alias.name)
                    else:
                        code.append(ast.Import([alias]))
                return code or [ast.Pass()]

            def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
                module = _absolute(node, package)
                if module == "__future__":
                    project._preamble.append(node)
                    return []
                if not project._is_own(module):
                    return [node]
                code = project._code_of(module)
                for alias in node.names:
                    wanted, inner = alias.asname or alias.name, f"{module}.{alias.name}"
                    if project._file(inner):
                        aliases[wanted] = inner
                        code += project._code_of(inner)
                    elif (now := project._merged[module].get(alias.name, alias.name)) != wanted:
                        code += ast.parse(f"{wanted} = {now}").body
                return code or [ast.Pass()]

            def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
                module = aliases.get(ast.unparse(node.value))
                if module is None:
                    return self.generic_visit(node)
                return ast.Name(project._merged[module].get(node.attr, node.attr), node.ctx)

        return list(Merge().visit(tree).body)
