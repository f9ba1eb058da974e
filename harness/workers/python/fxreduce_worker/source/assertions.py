"""Writes a test's checks as plain Python, so that a repro needs no test class.

Only the check that failed stays one. Of the others just their arguments are left.
"""

import ast
import enum
import itertools
from typing import Any, cast

_CONDITIONS = {
    "assertTrue": "{0}",
    "assertFalse": "not {0}",
    "assertIs": "{0} is {1}",
    "assertIsNot": "{0} is not {1}",
    "assertIsNone": "{0} is None",
    "assertIsNotNone": "{0} is not None",
    "assertIn": "{0} in {1}",
    "assertNotIn": "{0} not in {1}",
    "assertIsInstance": "isinstance({0}, {1})",
    "assertNotIsInstance": "not isinstance({0}, {1})",
    "assertGreater": "{0} > {1}",
    "assertGreaterEqual": "{0} >= {1}",
    "assertLess": "{0} < {1}",
    "assertLessEqual": "{0} <= {1}",
    "assertNotEqual": "{0} != {1}",
    "assertAlmostEqual": "abs({0} - {1}) < 1e-07",
    "assertRegex": "re.search({1}, {0})",
    **dict.fromkeys(
        (f"assert{kind}Equal" for kind in ("", "List", "Tuple", "Dict", "Set", "Sequence")),
        "{0} == {1}",
    ),
}
_EXPECTING = ("assertRaises", "assertRaisesRegex", "raises")
_ONLY_AROUND = ("subTest",)
_BREAK = "torch._dynamo.graph_break()"


class Style(enum.Enum):
    PLAIN = enum.auto()
    # Dynamo cannot trace unittest, so each check is also a graph break, which a bug may need.
    BREAKING = enum.auto()
    # Dynamo traces all that expects an error but the check, as it gives up a frame that raises.
    CHECK_LAST = enum.auto()
    # The checks of unittest's own stay, on an object of its base class.
    UNITTEST = enum.auto()


def _method(node: ast.AST) -> str:
    match node:
        case ast.Call(ast.Attribute(ast.Name(), name)):
            return name
    return ""


def _operand(node: ast.expr) -> str:
    return f"({ast.unparse(node)})"


class Restater:
    """For the functions of one lifted program."""

    def __init__(self, style: Style, failed: tuple[str, int] | None, of_tensors: bool) -> None:
        """`failed` is where a check has failed. `of_tensors` says that assertEqual takes those."""
        self._style, self._failed, self._of_tensors = style, failed, of_tensors
        self.imports: set[str] = set()
        self.check: ast.stmt | None = None  # What has become of the one that failed.

    def restate(self, holder: Any, file: str) -> None:
        """Changes the statements in `holder`, which come from `file`."""
        for part in [*ast.walk(holder)][::-1]:
            for field in ("body", "orelse", "finalbody"):
                if isinstance(block := getattr(part, field, None), list) and block:
                    restated = [new for old in block for new in self._restated(old, file)]
                    setattr(part, field, restated or [ast.Pass()])

    def _restated(self, node: ast.stmt, file: str) -> list[ast.stmt]:
        head = node.items[-1].context_expr if isinstance(node, ast.With) else node
        lines = range(getattr(node, "lineno", 0), (getattr(head, "end_lineno", 0) or 0) + 1)
        is_simple = isinstance(node, ast.With) or not hasattr(node, "body")
        has_failed = is_simple and any(self._failed == (file, line) for line in lines)
        new = None
        match node:
            case ast.Expr(ast.Call() as call) if _method(call) in _CONDITIONS:
                new = self._comparison(call, has_failed)
            case ast.Expr(ast.Call(args=args) as call) if _method(call) in _EXPECTING:
                first = 2 if _method(call) == "assertRaisesRegex" else 1
                if len(args) > first:
                    made = ast.Expr(ast.Call(args[first], args[first + 1 :], call.keywords))
                    new = self._expecting(_method(call), args[:first], [made], has_failed)
            case ast.With([ast.withitem(ast.Call() as call, None)], body):
                if _method(call) in _EXPECTING and call.args:
                    given = [*call.args, *(k.value for k in call.keywords if k.arg == "match")]
                    new = self._expecting(_method(call), given, body, has_failed)
                elif _method(call) in _ONLY_AROUND:
                    new = body
        if has_failed and new is None and not self.check:
            self.check = node
        return [node] if new is None else new

    def _parsed(self, *lines: str) -> list[ast.stmt]:
        statements = ast.parse("\n".join(lines)).body
        for part in ast.walk(ast.Module(statements, [])):
            if hasattr(part, "lineno"):  # The other nodes are shared by all trees.
                vars(part).update(lineno=0, end_lineno=0)
        return statements

    def _comparison(self, call: ast.Call, has_failed: bool) -> list[ast.stmt] | None:
        name, form = _method(call), _CONDITIONS[_method(call)]
        is_torchs = self._of_tensors and name in ("assertEqual", "assertNotEqual")
        count = 2 if "{1}" in form else 1
        if len(call.args) < count or any(isinstance(arg, ast.Starred) for arg in call.args):
            return None
        if self._style is Style.UNITTEST and not is_torchs:
            return None
        given, breaks = call.args[:count], [_BREAK] * (self._style is not Style.PLAIN)
        if not has_failed:
            texts = [*map(ast.unparse, given)]
            if breaks and not all(isinstance(a, ast.Name | ast.Constant) for a in given):
                # The values that are in use at a break become results of the graph.
                return self._parsed(f"({', '.join(texts)}, {_BREAK})")
            calls = (any(isinstance(n, ast.Call) for n in ast.walk(a)) for a in given)
            return self._parsed(*itertools.compress(texts, calls), *breaks)
        operands, before = [*map(_operand, given)], []
        if breaks:
            names = ["got", "wanted"][:count]
            before = [*(f"{name} = {text}" for name, text in zip(names, operands)), *breaks]
            operands = names
        is_text = any(isinstance(a, ast.Constant) and isinstance(a.value, str) for a in given)
        if is_torchs and name == "assertEqual" and not is_text:
            limits = [ast.unparse(k) for k in call.keywords if k.arg in ("rtol", "atol")]
            check = f"torch.testing.assert_close({', '.join([*operands, *limits])})"
        else:
            check = f"assert {form.format(*operands)}"
        self.imports |= {"re"} if name == "assertRegex" else set()
        statements = self._parsed(*before, check)
        self.check = statements[-1]
        return statements

    def _expecting(
        self, name: str, given: list[ast.expr], body: list[ast.stmt], has_failed: bool
    ) -> list[ast.stmt] | None:
        if self._style is Style.UNITTEST and name != "raises":
            return None
        breaks = self._parsed(*[_BREAK] * (self._style in (Style.BREAKING, Style.UNITTEST)))
        kind = ast.unparse(given[0])
        if not has_failed:
            return self._trying(breaks, body, "try:", " pass", f"except {kind}:", " pass")
        pattern = given[1].value if given[1:] and isinstance(given[1], ast.Constant) else None
        if not given[1:]:
            test = f"isinstance(error, {kind})"
        elif isinstance(pattern, str) and set(pattern.rstrip(".")).isdisjoint(".\\*+?[](){}|^$"):
            test = f"{pattern.rstrip('.')!r} in str(error)"
        else:
            test = f"re.search({_operand(given[1])}, str(error))"
            self.imports.add("re")
        # With the error as its message, the check cannot come to fail for another.
        (self.check,) = self._parsed(f"assert {test}, error")
        if self._style is Style.CHECK_LAST:
            lines = (
                "try:",
                " error = 'no error'",
                "except Exception as raised:",
                " error = raised",
            )
            return [*self._trying([], body, *lines), *self._parsed(_BREAK), self.check]
        lines = ("try:", " raise Exception('no error')", "except Exception as error:", " pass")
        statements = self._trying(breaks, body, *lines)
        cast(ast.Try, statements[-1]).handlers[0].body = [self.check]
        return statements

    def _trying(self, breaks: list[ast.stmt], body: list[ast.stmt], *lines: str) -> list[ast.stmt]:
        """`lines` are a `try` statement, whose own block comes after `body`."""
        block = cast(ast.Try, self._parsed(*lines)[0])
        block.body = [*breaks, *body, *block.body]
        return [*breaks, block]
