"""Writes, as JSON, the functions that a repro.py may hold: extract_helpers.py OUTPUT MODULE...

Each comes with its source, less the type annotations, and the names that it uses.
"""

import ast
import json
import sys
from collections.abc import Iterator
from pathlib import Path

Position = tuple[int, int]
Edit = tuple[Position, Position, bytes]


def start(node: ast.expr | ast.arg) -> Position:
    return node.lineno, node.col_offset


def end(node: ast.expr | ast.arg) -> Position:
    return node.end_lineno or 0, node.end_col_offset or 0


def annotations_of(function: ast.FunctionDef) -> Iterator[Edit]:
    """The spans to replace, so that comments and layout stay."""
    arguments = function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = dict(zip(reversed(positional), reversed(arguments.defaults)))
    defaults |= {a: d for a, d in zip(arguments.kwonlyargs, arguments.kw_defaults) if d}
    for argument in ast.walk(arguments):
        if isinstance(argument, ast.arg) and argument.annotation:
            after_name = argument.lineno, argument.col_offset + len(argument.arg)
            if argument in defaults:
                yield after_name, start(defaults[argument]), b"="
            else:
                yield after_name, end(argument), b""
    if function.returns:
        line, column = start(function.returns)
        yield (line, column - len(" -> ")), end(function.returns), b""


def plain_source(function: ast.FunctionDef, lines: list[bytes]) -> str:
    edits: list[Edit] = []
    for node in ast.walk(function):
        if isinstance(node, ast.FunctionDef):
            edits += annotations_of(node)
        elif isinstance(node, ast.AnnAssign):
            edits.append((end(node.target), end(node.annotation), b""))
    own = lines[: function.end_lineno]
    for (first, left), (last, right), text in sorted(edits, reverse=True):
        own[first - 1 : last] = [own[first - 1][:left] + text + own[last - 1][right:]]
    return b"".join(own[function.lineno - 1 :]).decode()


def helpers_in(path: Path) -> Iterator[dict[str, object]]:
    source = path.read_bytes()
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef):
            yield {
                "name": node.name,
                "source": plain_source(node, source.splitlines(keepends=True)),
                "uses": sorted({n.id for n in ast.walk(node) if isinstance(n, ast.Name)}),
            }


if __name__ == "__main__":
    output, *modules = map(Path, sys.argv[1:])
    output.write_text(json.dumps([helper for path in modules for helper in helpers_in(path)]))
