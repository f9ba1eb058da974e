"""Tests that an uncompiled candidate must pass, so that it is as sound as the original."""

from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from ..eager import comparing
from .compilers import Compilation, Listener


class NoDraws(Listener):
    """Compiled code draws other numbers by design, which would fail any check."""

    def enter(self, compilation: Compilation, args: Any, kwargs: Any) -> None:
        self._before = comparing.random_state()

    def leave(self) -> None:
        # A GPU that has been set up meanwhile has added its generator.
        if any(old != new for old, new in zip(self._before, comparing.random_state())):
            raise RuntimeError("a compiled call draws random numbers")


class AlsoBackward(Listener):
    """Runs a backward pass that the compiler traces, but that the program never reaches."""

    def __init__(self) -> None:
        self._roots: list[torch.Tensor] = []

    def returned(self, result: Any) -> None:
        roots = self._roots = [y for y in tree_leaves(result) if getattr(y, "grad_fn", None)]
        for root in roots:
            root.register_hook(lambda _: roots.clear())

    def finish(self) -> None:
        """Goes back from the last call's results, unless the program has."""
        with torch.enable_grad():
            torch.autograd.backward([root.real.sum() for root in self._roots])
