"""Follows the symptoms of a confined run: to end it at one, or to measure what they cost."""

import contextlib
import time
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from ..base.patching import around
from ..base.protocol import Json
from ..symptoms import compiles, log
from . import tally
from .compilers import Compilation, Listener, is_torchs_own_call

_MOST_STEPS, _LEAST_STEPS, _SECONDS = 20, 4, 2


def end_at(sought: Json) -> None:
    """Has the compile that shows this symptom raise an error."""
    seen = log.Log()

    def check(facts: compiles.Compile) -> None:
        for one in seen.add(facts):
            is_alike = (one["symptom"], one["reason"]) == (sought["symptom"], sought["reason"])
            if is_alike and one["count"] >= sought["count"] and not one.get("is_open"):
                tally.found["symptom"] = one
                raise log.SYMPTOMS[one["symptom"]][1](one["message"])

    compiles.watch(check, is_warm=True)


def allow_breaks() -> None:
    """Under fullgraph=True the first break would hide the others."""

    @around(torch, "compile")
    def _compile(original: Any, *args: Any, fullgraph: bool = False, **options: Any) -> Any:
        # Torch's own calls, as for torch.cond, need one graph.
        if is_torchs_own_call():
            return original(*args, fullgraph=fullgraph, **options)
        tally.found["fullgraph"] = tally.found.get("fullgraph") or fullgraph
        return original(*args, **options)


class Measure(Listener):
    def __init__(self) -> None:
        self._log = log.Log()
        self._backends: set[str] = set()
        self._last: Any = None
        compiles.watch(self._add, is_warm=True)

    def _add(self, facts: compiles.Compile) -> None:
        self._backends.add(facts.backend)
        self._log.add(facts)

    def enter(self, compilation: Compilation, args: Any, kwargs: Any) -> None:
        casts = {d: torch.get_autocast_dtype(d) for d in ("cpu", "cuda")}
        casts = {d: dtype for d, dtype in casts.items() if torch.is_autocast_enabled(d)}
        self._last = compilation.call, args, kwargs, torch.is_grad_enabled(), casts

    def _time_step(self) -> float:
        call, args, kwargs, has_grad, casts = self._last
        started = time.perf_counter()
        with torch.set_grad_enabled(has_grad), contextlib.ExitStack() as modes:
            for device, dtype in casts.items():
                modes.enter_context(torch.autocast(device, dtype))
            roots = [y for y in tree_leaves(call(*args, **kwargs)) if getattr(y, "grad_fn", None)]
        # Going back into what made an argument would work only once.
        if roots and not any(getattr(x, "grad_fn", None) for x in tree_leaves((args, kwargs))):
            torch.autograd.backward(roots, [torch.ones_like(y) for y in roots])
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return time.perf_counter() - started

    def figures(self) -> Json:
        """A step is the last call with its backward pass. It is made again, so this comes last."""
        figures = {
            "occurrences": [dict(one) for one in self._log.occurrences()],
            "graphs": self._log.graphs,
            "compiles": self._log.compiles,
            "compile_seconds": self._log.seconds,
            "uses_inductor": "inductor" in self._backends,
        }
        times: list[float] = []
        with contextlib.suppress(Exception):
            while len(times) < (_MOST_STEPS if sum(times[1:]) < _SECONDS else _LEAST_STEPS):
                times.append(self._time_step())
        return figures | {"step_seconds": min(times) if len(times) >= _LEAST_STEPS else None}
