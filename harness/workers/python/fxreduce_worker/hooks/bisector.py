"""Switches a subsystem of Inductor off, as the TORCH_BISECT_SUBSYSTEM variable of a job asks."""

import os
from collections.abc import Callable
from typing import Any

from ..base import channel
from ..base.patching import around


def install() -> None:
    """Prints the name of each pass that is left out."""
    try:
        from torch._inductor import compiler_bisector
    except ImportError:
        raise channel.UnsupportedError("this torch has no compiler bisector") from None

    @around(compiler_bisector.CompilerBisector, "disable_subsystem")
    def _step(_original: Callable[..., bool], _backend: str, name: str, info: Any = None) -> bool:
        if name == os.environ["TORCH_BISECT_SUBSYSTEM"] and info:
            print("fxreduce skipped:", info(), flush=True)
        return name == os.environ["TORCH_BISECT_SUBSYSTEM"]
