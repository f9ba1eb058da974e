"""Runs at the start of every Python process of a program that fxreduce is watching."""

import importlib.machinery
import importlib.util
import os
import sys


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    if sys.version_info >= (3, 10):  # noqa: UP036 - the program may start any other Python
        sys.path.append(os.path.dirname(here))
        importlib.import_module("fxreduce_worker.hooks.watch").start()
    # This module has taken the place of any that the user's installation has.
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


_start()
