"""Cuts a function down to the statements that ran."""

import ast
import dataclasses
import pickle
import re
from types import CodeType

from ..base.origins import Function, is_users_file
from ..base.protocol import Json


@dataclasses.dataclass
class Coverage:
    lines: dict[str, set[int]]  # By file.
    # Where Dynamo was in each frame when it failed, by file, first line and name; innermost last.
    stopped_in: dict[tuple[str, int, str], Json] = dataclasses.field(default_factory=dict)
    # Whether a branch that went only one way loses its test.
    resolves_branches: bool = False
    # Whether one that asks if it is being compiled stays whole, so that both ways still run.
    keeps_compiler_checks: bool = False
    # Whether a function of the user's that never ran stays whole. Only the compiler may call it.
    keeps_unused: bool = False
    # Pickling copies a tree far faster than the copy module does.
    _pruned: dict[CodeType, bytes] = dataclasses.field(default_factory=dict)

    def has_run(self, code: CodeType) -> bool:
        own = {line for _, _, line in code.co_lines() if line}
        ran = self.lines.get(code.co_filename, set())
        return not ran.isdisjoint(own - {code.co_firstlineno} or own)

    def pruned(self, function: Function, code: CodeType) -> Function:
        """A copy of `function`, which `code` was compiled from."""
        if code not in self._pruned:
            self._pruned[code] = pickle.dumps(
                self._prune(pickle.loads(pickle.dumps(function)), code)
            )
        return pickle.loads(self._pruned[code])

    def _prune(self, function: Function, code: CodeType) -> Function:
        is_unused = is_users_file(code.co_filename) and not self.has_run(code)
        if isinstance(function, ast.FunctionDef) and not (is_unused and self.keeps_unused):
            key = (code.co_filename, code.co_firstlineno, code.co_name)
            stop = self.stopped_in.get(key)
            pruner = _Pruner(self, self.lines.get(code.co_filename, set()), stop)
            function.body = pruner.block(function.body) or [ast.Pass()]
            if stop and stop["end"] and key != next(reversed(self.stopped_in)):
                _end_at_call(function, tuple(stop["end"]))
        return function


def _end_at_call(function: ast.FunctionDef, end: tuple[int, ...]) -> None:
    """The call that never returned gives nothing now, so nothing may use its result."""
    for holder in ast.walk(function):
        for field in ("body", "orelse"):
            block = getattr(holder, field, None)
            if not isinstance(block, list) or not block or hasattr(block[-1], "body"):
                continue
            last_line = max(getattr(node, "lineno", 0) for node in ast.walk(function))
            for call in ast.walk(block[-1]):
                is_it = isinstance(call, ast.Call) and (call.end_lineno, call.end_col_offset) == end
                if is_it and last_line <= (getattr(block[-1], "end_lineno", 0) or 0):
                    assert isinstance(call, ast.Call)
                    block[-1] = ast.copy_location(ast.Expr(call), block[-1])
                    return


@dataclasses.dataclass
class _Pruner:
    coverage: Coverage
    lines: set[int]
    stop: Json | None

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        return [kept for statement in statements for kept in self._statement(statement)]

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        if isinstance(node, ast.Global | ast.Nonlocal):
            return [node]
        first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
        is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if is_text or self.lines.isdisjoint(range(first, (node.end_lineno or first) + 1)):
            return []
        if isinstance(node, ast.AnnAssign) and node.value:
            return [ast.copy_location(ast.Assign([node.target], node.value), node)]
        if isinstance(node, ast.If):
            return self._branch(node)
        if isinstance(node, ast.For | ast.While | ast.With | ast.Try):
            node.body = self.block(node.body) or [ast.Pass()]
        return [node]

    def _branch(self, node: ast.If) -> list[ast.stmt]:
        asks = re.search("compiling|tracing|exporting", ast.unparse(node.test))
        if asks and self.coverage.keeps_compiler_checks:
            return [node]
        test = range(node.test.lineno, (node.test.end_lineno or 0) + 1)
        in_test = self.stop and self.stop["line"] in test
        taken, other = self.block(node.body), self.block(node.orelse)
        if self.coverage.resolves_branches and not in_test and not (taken and other):
            # An early exit that was taken only some of the time is followed by code that ran.
            leaves = taken and isinstance(
                taken[-1], ast.Return | ast.Raise | ast.Continue | ast.Break
            )
            if not leaves and not any(isinstance(n, ast.NamedExpr) for n in ast.walk(node.test)):
                return taken or other
        node.body, node.orelse = taken or [ast.Pass()], other
        return [node]
