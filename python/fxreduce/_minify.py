"""Writes a call as a program, and has the executable reduce that."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from . import _executable
from ._result import Result


def minify(
    model: Callable[..., Any],
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    out: str | os.PathLike[str] = "fxreduce-out",
    backward: bool = True,
    flags: Sequence[str] = (),
    progress: bool = True,
    **options: Any,
) -> Result:
    """Reduces whatever goes wrong in `torch.compile(model, **options)(*args, **kwargs)`.

    Nothing is compiled or called in this process, so a segfault cannot reach it.

    Args:
        model: A function, lambda or module.
        args: Its arguments, as a tuple or list. Any other value is its only argument.
        kwargs: Its keyword arguments.
        out: The folder for the repro, the report and the workaround.
        backward: Whether results that require a gradient get a backward pass.
        flags: Further words for `fxreduce minify`, such as `["--timeout", "60"]`.
        progress: Whether to print what is going on to `sys.stderr`.
        options: Those of `torch.compile`, such as `fullgraph`, `dynamic` and `mode`.

    Raises:
        Error: If the call cannot be saved, the folder cannot be used, or a tool is missing.
    """
    from . import _program

    if not callable(model):
        raise TypeError(f"minify needs a function or a module, not {type(model).__name__}")
    if isinstance(flags, str):
        raise TypeError("flags must be a list of words")
    folder = Path(out).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    home = Path(tempfile.mkdtemp(prefix="call-", dir=folder))
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}

    def reduce(program: Path, *more: str) -> Result:
        words = ["minify", "-o", str(folder), *more, *map(str, flags)]
        command = [sys.executable, str(program)]
        return Result(folder, _executable.run(words, command, progress=progress, env=env))

    try:
        given = tuple(args) if type(args) in (tuple, list) else (args,)
        call = _program.Call(model, given, dict(kwargs or {}), options, home)
    except BaseException:
        shutil.rmtree(home)
        raise
    result = reduce(call.write_compiled(backward), "--accuracy")
    if result.outcome == "pass" and "--no-accuracy" not in flags:
        # Graphs that agree with eager may still have been traced wrongly. The call has had its one
        # real run, so this one is confined.
        traced = reduce(call.write_traced(), "--already-raised", "AssertionError")
        result = traced if traced.repro else result
    if not result.repro:
        shutil.rmtree(home)
    return result
