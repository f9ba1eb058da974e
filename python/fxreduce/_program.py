"""The programs that repeat a call in another process, in the state that torch has here."""

import ast
import contextlib
import inspect
import sys
import textwrap
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from . import _saving

_CONFIGS = ("torch._dynamo.config", "torch._functorch.config", "torch._inductor.config")


def _is_literal(text: str) -> bool:
    with contextlib.suppress(ValueError, SyntaxError):
        ast.literal_eval(text)
        return True
    return False


def _settings() -> list[str]:
    lines = []
    for name in filter(sys.modules.__contains__, _CONFIGS):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            changed = sys.modules[name].codegen_config().splitlines()
        kept = [line for line in changed if _is_literal(line.partition(" = ")[2])]
        lines += [f"import {name}", *kept] if kept else []
    if torch.get_default_dtype() != torch.float32:
        lines.append(f"torch.set_default_dtype({torch.get_default_dtype()})")
    if (device := torch.get_default_device()).type != "cpu":
        lines.append(f"torch.set_default_device({str(device)!r})")
    with contextlib.suppress(RuntimeError):  # There is no one answer if each backend has its own.
        if (precision := torch.get_float32_matmul_precision()) != "highest":
            lines.append(f"torch.set_float32_matmul_precision({precision!r})")
    if torch.are_deterministic_algorithms_enabled():
        lenient = torch.is_deterministic_algorithms_warn_only_enabled()
        lines.append(f"torch.use_deterministic_algorithms(True, warn_only={lenient})")
    return lines


def _modes() -> list[str]:
    modes = [
        f"torch.autocast({device!r}, {torch.get_autocast_dtype(device)})"
        for device in ("cpu", "cuda")
        if torch.is_autocast_enabled(device)
    ]
    if torch.is_inference_mode_enabled():
        return [*modes, "torch.inference_mode()"]
    return modes if torch.is_grad_enabled() else [*modes, "torch.no_grad()"]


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
        _saving.save((_saving.uncompiled(model), args, kwargs, options), home / "call.pt")

    def _compile(self, options: dict[str, Any]) -> str:
        texts = [
            f"{name}={value!r}" if _is_literal(repr(value)) else f"{name}=options[{name!r}]"
            for name, value in options.items()
        ]
        return f"torch.compile({', '.join(['model', *texts])})"

    def _loading(self, names: str) -> str:
        return f"{names} = torch.load({str(self._home / 'call.pt')!r}, weights_only=False)"

    def _write(self, name: str, opening: list[str], calls: list[str]) -> Path:
        if modes := _modes():
            calls = [f"with {', '.join(modes)}:", textwrap.indent("\n".join(calls), "    ")]
        loading = self._loading("model, args, kwargs, options")
        lines = ["import torch", "", *_settings(), loading, *opening, *calls, ""]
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
        return self._write("program.py", opening, calls)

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
        return self._write("traced.py", [self._loading("twin, twin_args, twin_kwargs, _")], calls)
