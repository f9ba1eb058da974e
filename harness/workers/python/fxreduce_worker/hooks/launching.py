"""Keeps a watch on the processes that a launcher in Python gives an environment of their own."""

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..base.patching import after_import, around

_STARTUP = str(Path(__file__).parents[2] / "startup")
# How many of Popen's parameters come before `env`.
_BEFORE_ENV = 11


def _watching(given: Mapping[Any, Any], ours: dict[str, str]) -> dict[str, str]:
    env = ours | {os.fsdecode(name): os.fsdecode(value) for name, value in given.items()}
    paths = env["PYTHONPATH"].split(":") if env.get("PYTHONPATH") else []
    return env | {"PYTHONPATH": ":".join([_STARTUP, *(p for p in paths if p != _STARTUP)])}


def pass_on(variables: dict[str, str]) -> None:
    """Has each Python that this process starts watched, with these variables to say what for."""
    os.environ.update(_watching(os.environ | variables, {}))


def follow_children() -> None:
    ours = {name: value for name, value in os.environ.items() if name.startswith("FXREDUCE_")}

    def hook(subprocess: Any) -> None:
        @around(subprocess.Popen, "__init__")
        def _start(original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
            # What a compiling process starts are the compiler's own helpers.
            if "torch._inductor.compile_fx" not in sys.modules and len(args) <= _BEFORE_ENV:
                given = kwargs.get("env")
                kwargs["env"] = _watching(os.environ if given is None else given, ours)
            original(*args, **kwargs)

    after_import("subprocess", hook)

    @around(os, "execve")
    def _replace(original: Callable[..., None], path: Any, argv: Any, env: Any) -> None:
        original(path, argv, _watching(env, ours))
