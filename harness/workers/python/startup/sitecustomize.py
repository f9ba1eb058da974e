"""Runs at the start of every Python process of a program that fxreduce is watching."""

import importlib
import importlib.util
import os
import sys


def _watch(folder: str) -> None:
    """The program must find nothing of fxreduce's under a name of its own, such as `worker`."""
    sys.path.insert(0, folder)
    try:
        importlib.import_module("fxreduce_worker")
    finally:
        sys.path.remove(folder)
    importlib.import_module("fxreduce_worker.watch").start()


def _run_the_users() -> None:
    """This module has taken the place of any that the user has."""
    ours = sys.modules.pop("sitecustomize")
    try:
        if importlib.util.find_spec("sitecustomize"):
            importlib.import_module("sitecustomize")
    finally:
        sys.modules.setdefault("sitecustomize", ours)


def _start() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    try:
        # The program may start any other Python, or another fxreduce, whose watch comes first.
        if sys.version_info >= (3, 10) and "fxreduce_worker" not in sys.modules:
            _watch(os.path.dirname(here))
    finally:
        _run_the_users()


_start()
