"""Turns a torch.compile failure into a short repro and a tested way round it.

The work is done by the `fxreduce` executable, in other processes. Importing this needs no torch.
"""

from ._check import Check, Finding, check
from ._executable import Error
from ._minify import minify
from ._result import Result

__all__ = ["Check", "Error", "Finding", "Result", "check", "minify"]
