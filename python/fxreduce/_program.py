"""The programs that repeat a call in another process, in the state that torch has here."""

import ast
import contextlib
import inspect
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from . import _executable, _saved


def _is_literal(text: str) -> bool:
    with contextlib.suppress(ValueError, SyntaxError):
        ast.literal_eval(text)
        return True
    return False


def _written(value: Any) -> str | None:
    return repr(value) if _is_literal(repr(value)) or isinstance(value, torch.dtype) else None


def _state() -> list[str]:
    lines = _executable.worker_module("ir.modes").statements(_written, {})
    # A setting's module is imported with the compiler.
    return ["import torch._inductor.compile_fx", *lines] if lines else []


class Call:
    def __init__(
        self,
        model: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        options: dict[str, Any],
        home: Path,
    ) -> None:
        """Saves the call in `home`. Raises TypeError for an option that torch.compile lacks."""
        inspect.signature(torch.compile).bind(model, **options)
        self._home = home
        self._options = options
        self._arguments = "*args, **kwargs" if kwargs else "*args"
        self._snapshot = str(_saved.save(model, args, kwargs, options, home))

    def _compile(self, options: dict[str, Any]) -> str:
        texts = [
            f"{name}={value!r}" if _is_literal(repr(value)) else f"{name}=options[{name!r}]"
            for name, value in options.items()
        ]
        return f"torch.compile({', '.join(['model', *texts])})"

    def _write(self, name: str, copies: list[str], calls: list[str]) -> Path:
        loading = f"model, args, kwargs, options = load({self._snapshot!r})"
        lines = [
            "import torch",
            "from fxreduce._saved import load",
            "",
            loading,
            *copies,
            *_state(),
            *calls,
            "",
        ]
        (self._home / name).write_text("\n".join(lines), encoding="utf-8")
        return self._home / name

    def write_compiled(self, backward: bool) -> Path:
        calls = [f"result = compiled({self._arguments})"]
        if backward and torch.is_grad_enabled():
            calls += [
                "results = torch.utils._pytree.tree_leaves(result)",
                'losses = [x.real.sum() for x in results if getattr(x, "requires_grad", False)]',
                "torch.autograd.backward(losses)",
            ]
        asked = str(self._options)
        replays = "cudagraphs" in asked.replace("no-cudagraphs", "") or any(
            self._options.get("mode") == mode for mode in ("reduce-overhead", "max-autotune")
        )
        if replays:
            calls = ["torch.compiler.cudagraph_mark_step_begin()", *calls]
            calls += ["for x in getattr(model, 'parameters', tuple)():", "    x.grad = None"]
            body = textwrap.indent("\n".join(calls), "    ")
            calls = ["for _ in range(3):  # warm-up, recording and replay", body]
        opening = [f"compiled = {self._compile(self._options)}", "torch.manual_seed(0)"]
        return self._write("program.py", [], [*opening, *calls])

    def write_traced(self) -> Path:
        """With eager's own kernels, neither rounding nor random numbers can differ."""
        options = {k: v for k, v in self._options.items() if k in ("fullgraph", "dynamic")}
        calls = [
            "torch.manual_seed(0)",
            "expected = twin(*twin_args, **twin_kwargs)",
            "torch.manual_seed(0)",
            f"got = {self._compile(options | {'backend': 'eager'})}({self._arguments})",
            "torch.testing.assert_close(got, expected, equal_nan=True)",
        ]
        twin = f"twin, twin_args, twin_kwargs, _ = load({self._snapshot!r}, is_copy=True)"
        return self._write("traced.py", [twin], calls)
