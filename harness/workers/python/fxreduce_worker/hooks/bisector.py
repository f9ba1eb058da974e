"""Switches parts of Inductor off, as the TORCH_BISECT_* variables of a job ask."""

import itertools
import os
from collections.abc import Callable
from typing import Any

from ..server import channel
from .patching import around


def install() -> None:
    """Prints which step the compiler bisector's limit falls on, since that step may crash."""
    try:
        from torch._inductor import compiler_bisector
    except ImportError:
        raise channel.UnsupportedError("this torch has no compiler bisector") from None
    count = itertools.count()

    @around(compiler_bisector.CompilerBisector, "disable_subsystem")
    def _step(original: Callable[..., bool], _backend: str, name: str, info: Any = None) -> bool:
        if name != os.environ["TORCH_BISECT_SUBSYSTEM"]:
            return False
        if "FXREDUCE_SKIP_PASS" in os.environ:
            return bool(info) and info() == os.environ["FXREDUCE_SKIP_PASS"]
        left = int(os.environ["TORCH_BISECT_MAX"]) - next(count)
        if left == 0 and info:
            print("fxreduce bisected:", info(), flush=True)
        if os.environ["TORCH_BISECT_MAX"] == "-1" and info:
            print("fxreduce skipped:", info(), flush=True)
        return left < 0
