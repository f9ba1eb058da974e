"""Records what a program's expressions give, so that those values can take their place."""

import ast
from typing import Any

import torch

from ..ir import literals
from .outline import Offsets

_NOTE = "__fxreduce_note__"
_WORTH_NOTING = (
    *(ast.Name, ast.Call, ast.Attribute, ast.Subscript, ast.ListComp),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp),
)


class Recorder(ast.NodeTransformer):
    def __init__(self, text: str) -> None:
        self._offsets = Offsets(text)
        self._spans: list[tuple[int, int]] = []
        self._texts: dict[int, list[str]] = {}

    def instrumented(self, tree: ast.Module) -> ast.Module:
        return ast.fix_missing_locations(self.visit(tree))

    def names(self) -> dict[str, object]:
        """What the instrumented program needs among its globals."""
        return {_NOTE: self._note}

    def answer(self) -> list[list[Any]]:
        """The span of each expression, with ways to write the first value that it gave."""
        return [[*self._spans[index], texts] for index, texts in self._texts.items() if texts]

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.JoinedStr | ast.pattern):
            return node
        loaded = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        if not (loaded and isinstance(node, _WORTH_NOTING)):
            return self.generic_visit(node)
        assert isinstance(node, ast.expr)
        self._spans.append(self._offsets.of(node))
        arguments: list[ast.expr] = [ast.Constant(len(self._spans) - 1), node]
        self.generic_visit(node)
        return ast.copy_location(ast.Call(ast.Name(_NOTE, ast.Load()), arguments, []), node)

    def _note(self, index: int, value: Any) -> Any:
        if torch.compiler.is_compiling() or index in self._texts:
            return value
        texts = self._texts[index] = []
        for exact in (False, True):
            try:
                text = literals.plain(value, literals.Tensors(exact, room=0))
            except (literals.CannotWriteError, RuntimeError):
                break
            texts += [text] * (text not in texts)
        return value
