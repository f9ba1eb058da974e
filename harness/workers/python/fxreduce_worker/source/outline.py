"""Describes a program's syntax to fxreduce, which chooses the edits. It imports no torch."""

import ast
import itertools
from collections.abc import Iterator
from typing import Any

from ..base import origins
from . import disguise, layout, patches, project

Json = dict[str, Any]

# These say nothing that their parent does not.
_LEFT_OUT = (ast.expr_context, ast.operator, ast.unaryop, ast.cmpop, ast.boolop)


def _without_idle_statements(tree: ast.Module) -> ast.Module:
    for node in ast.walk(tree):
        for field in ("body", "orelse"):
            if isinstance(block := getattr(node, field, None), list):
                needed = block[:1] if field == "body" else []
                setattr(node, field, [s for s in block if not isinstance(s, ast.Pass)] or needed)
        holders = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
        if isinstance(node, holders) and ast.get_docstring(node) is not None:
            node.body = node.body[1:] or [ast.Pass()]
    return tree


def normal_form(tree: ast.Module) -> str:
    """One statement a line, four spaces a level, and no comment, docstring or blank line."""
    lines = ast.unparse(_without_idle_statements(tree)).split("\n")
    return "".join(f"{line}\n" for line in lines if line)


class Offsets:
    """Turns the positions of nodes into offsets in the UTF-8 of `text`."""

    def __init__(self, text: str) -> None:
        lengths = (len(line) for line in text.encode().splitlines(keepends=True))
        self._starts = [0, 0, *itertools.accumulate(lengths)]

    def of(self, node: Any) -> tuple[int, int]:
        decorators = getattr(node, "decorator_list", None)
        first = decorators[0].lineno if decorators else node.lineno
        return (
            self._starts[first] + node.col_offset,
            self._starts[node.end_lineno] + node.end_col_offset,
        )


def _name(node: ast.AST) -> str:
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    if isinstance(node, ast.Constant):
        return node.value if isinstance(node.value, str) and node.value.isidentifier() else ""
    names = (getattr(node, field, None) for field in ("id", "attr", "arg", "name", "module"))
    return next((name for name in names if isinstance(name, str)), "")


def _value(node: ast.AST) -> str:
    match node:
        case ast.Constant(str(text)):
            return text.encode(errors="replace").decode()
        case ast.alias(name):
            return name
        case ast.FormattedValue(value):
            return ast.unparse(value)
        case ast.JoinedStr(parts):
            return repr("".join(str(part.value) for part in parts if type(part) is ast.Constant))
        case ast.ImportFrom(module, _, level):
            return "." * level + (module or "")
    return ""


def _children(node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """Nodes with no position of their own, such as `arguments`, hand their children up."""
    for field, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if hasattr(child, "lineno"):
                yield field, child
            elif isinstance(child, ast.AST) and not isinstance(child, _LEFT_OUT):
                yield from _children(child)


def _nodes(text: str) -> list[list[Any]]:
    """Type, field, parent, start, end, name, whether it binds that name, and its value, if it is a
    string, an f-string, a field of one or an import. Parents come first.
    """
    offsets = Offsets(text)
    rows: list[list[Any]] = [["Module", "", 0, 0, len(text.encode()), "", False, ""]]

    def add(node: ast.AST, parent: int, within: tuple[int, int] | None) -> None:
        for field, child in sorted(_children(node), key=lambda pair: offsets.of(pair[1])):
            # Before Python 3.12, the parts of an f-string have no positions of their own.
            span = within or offsets.of(child)
            binds = isinstance(getattr(child, "ctx", None), ast.Store) or isinstance(
                child, ast.arg | ast.alias | ast.FunctionDef | ast.ClassDef | ast.ExceptHandler
            )
            described = _name(child), binds, _value(child)
            rows.append([type(child).__name__, field, parent, *span, *described])
            add(child, len(rows) - 1, span if isinstance(child, ast.JoinedStr) else within)

    add(ast.parse(text), 0, None)
    return rows


def _first_lines(tree: ast.Module, text: str) -> list[int]:
    """For each line of `text`, the line of `tree`, whose normal form it is."""
    statements = (
        [n for n in ast.walk(t) if isinstance(n, ast.stmt)] for t in (ast.parse(text), tree)
    )
    known = {new.lineno: getattr(old, "lineno", 0) for new, old in zip(*statements)}
    return [known.get(line + 1, 0) for line in range(text.count("\n"))]


def answer(question: Json) -> Json:
    """`text` or `file` is the program. With `merge`, its own modules are put into it first.

    With `verbatim`, the nodes are those of the file as it stands. `edits` asks for a patch instead,
    and `words` for the work of disguise.py.
    """
    if "edits" in question:
        return patches.write(question["edits"], question["folder"])
    try:
        if "file" in question:
            source = patches.decoded(question["file"])[0]
            tree = ast.parse(source, question["file"])
            if question.get("verbatim"):
                return {"text": source, "nodes": _nodes(source)}
        else:
            tree = ast.parse(question["text"])
        own = project.Project(question["roots"])
        if "wanted" in question:
            renamed = disguise.disguised(tree, set(question["words"]), own, question["wanted"])
            return {"text": normal_form(tree), "renamed": renamed}
        if "words" in question:
            return disguise.private_parts(tree, set(question["words"]), own.imports_of(tree)[1])
        text = normal_form(own.merged(tree) if question.get("merge") else tree)
        libraries, modules = own.imports_of(tree)
        return {
            "text": text,
            "nodes": _nodes(text),
            "script": layout.laid_out(text),
            "libraries": libraries,
            "liftable": [line for line in libraries if origins.can_lift_module(line.split()[1])],
            "modules": modules,
            "first_lines": _first_lines(tree, text) if "file" in question else [],
        }
    except SyntaxError as error:
        return {"error": error.msg, "line": error.lineno or 1}
    except (ValueError, RecursionError) as error:
        return {"error": str(error), "line": 1}
