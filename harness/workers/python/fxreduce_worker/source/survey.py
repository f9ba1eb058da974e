"""Watches one run of a program, so that restarts.py knows which of its code matters."""

import collections
import contextlib
import json
import linecache
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import torch
from torch._dynamo.symbolic_convert import InstructionTranslatorBase

from ..base import errors, origins
from ..base.patching import around
from ..base.protocol import Json
from ..eager import comparing
from ..snapshot import parts
from ..symptoms.compiles import Symptom
from .compilers import Compilation, Compilers, Listener


def _is_failed_assertion(error: BaseException | None, places: list[errors.Place]) -> bool:
    """As in harness/verdict/classify.hpp."""
    if not places or type(error).__name__ not in ("AssertionError", "Failed"):
        return False
    file = places[-1][0].f_code.co_filename
    torchs = os.path.dirname(torch.__file__)
    return not file.startswith(torchs + "/") or file.startswith(torchs + "/testing/")


class Watcher(Listener):
    """It leaves what it has found in its job's found.json."""

    def __init__(self, script: Path) -> None:
        self.script = str(script)
        self.calls = 0
        self._raised: Exception | None = None

    def fail(self, error: Exception) -> None:
        self._raised = error

    def has_handled(self, end: BaseException | None) -> bool:
        """Whether a call has raised, and the program has gone on to an error that is another."""
        if self._raised is None or end is None or isinstance(end, SystemExit):
            return False
        return not any(link is self._raised for link in errors.chain(end))

    def start(self, compilers: Compilers) -> None:
        raise NotImplementedError

    def finish(self, error: BaseException | None) -> None:
        raise NotImplementedError

    def key(self, file: str) -> str:
        """Each run has the script in another place."""
        return "" if file == self.script else file

    def place(self, code: CodeType) -> list[Any]:
        return [self.key(code.co_filename), code.co_firstlineno, code.co_name]

    def save(self, found: Any) -> None:
        Path(os.environ["FXREDUCE_JOB"], "found.json").write_text(json.dumps(found))


class Run(Watcher):
    """Uncompiled: when each line first and last ran, and how long the user's own lines took."""

    def __init__(self, script: Path, real_run: list[int]) -> None:
        """`real_run` is when the user's own run began and ended, in nanoseconds."""
        super().__init__(script)
        self._real_run = real_run
        self._changed_input = ""
        self._in_call = self._draws = False

    def start(self, compilers: Compilers) -> None:
        self._tick = 0
        self._first: Json = collections.defaultdict(dict)
        self._last: Json = collections.defaultdict(dict)
        self._seconds: Json = collections.defaultdict(lambda: collections.defaultdict(float))
        self._call_ticks: list[int] = []
        if self._real_run:
            sys.addaudithook(self._note_reading)
        sys.settrace(self._trace)

    def _note_reading(self, event: str, args: tuple[Any, ...]) -> None:
        """A program that reads what its real run wrote does not start where that run did."""
        if event not in ("open", "os.listdir", "os.scandir") or self._changed_input:
            return
        only_writes = event == "open" and args[2] & os.O_WRONLY
        is_import = sys._getframe(1).f_code.co_filename.startswith("<frozen importlib")
        if only_writes or is_import or isinstance(args[0], int):
            return
        with contextlib.suppress(OSError, TypeError, ValueError):
            path = os.path.abspath(os.fsdecode(args[0] or "."))
            began, ended = self._real_run
            not_data = ("/proc", "/sys", "/dev/pts", *json.loads(os.environ["FXREDUCE_WRITABLE"]))
            is_data = not path.startswith(not_data) and not path.endswith(".pyc")
            if is_data and began <= os.stat(path).st_mtime_ns <= ended:
                self._changed_input = path

    def enter(self, compilation: Compilation, args: Any, kwargs: Any) -> None:
        self._call_ticks.append(self._tick)
        self._in_call, self._random_state, self._raised = True, comparing.random_state(), None

    def leave(self) -> None:
        self._in_call = False
        self._draws |= comparing.random_state() != self._random_state

    def _trace(self, frame: FrameType, _event: str, _arg: Any) -> Callable[..., Any] | None:
        file = frame.f_code.co_filename
        if not origins.can_lift_file(file):
            return None
        first, last = self._first[self.key(file)], self._last[self.key(file)]
        seconds = None if origins.is_installed(file) else self._seconds[self.key(file)]
        line, since = 0, 0.0

        def note(frame: FrameType, event: str, _arg: Any) -> Callable[..., Any]:
            nonlocal line, since
            if seconds is not None:
                now = time.perf_counter()
                seconds[line] += now - since if line else 0
                line, since = frame.f_lineno, now
            if event == "line":
                self._tick += 1
                first.setdefault(frame.f_lineno, self._tick)
                last[frame.f_lineno] = self._tick
            return note

        return note

    def finish(self, error: BaseException | None) -> None:
        sys.settrace(None)
        self._in_call &= not self.has_handled(error)
        ticks = {"first": self._first, "last": self._last, "calls": self._call_ticks}
        found = {"call": len(self._call_ticks), "in_call": self._in_call, "draws": self._draws}
        changed = f"it reads {self._changed_input}, which its real run has changed"
        difference = changed if self._changed_input else next(iter(parts.differences), "")
        self.save(ticks | found | {"seconds": self._seconds, "difference": difference})


class Compiled(Watcher):
    """Compiled: the call that fails, the frames around it, and what Dynamo traced within it."""

    def start(self, compilers: Compilers) -> None:
        self._traced: Json = collections.defaultdict(set)
        self._entries: collections.Counter[CodeType] = collections.Counter()
        self._active: list[tuple[Any, int]] = []
        self._stopped_in: list[Json] = []
        self._moved_on = self._in_call = self._fullgraph = self._packages = False
        self._stacks: dict[str, list[Json]] = {}  # Each different one that a call was made from.
        self._untraceable: Exception | None = None  # The last error to end a trace.
        self._backend: str | None = None  # Of the last call that was not an export.

        @around(InstructionTranslatorBase, "starts_line")
        def _line(original: Callable[..., Any], tracer: Any, line: int) -> Any:
            self._traced[self.key(tracer.f_code.co_filename)].add(line)
            self._moved_on = True
            return original(tracer, line)

        @around(torch._inductor, "aoti_compile_and_package")
        def _package(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
            self._packages = True
            self._save(list(traceback.walk_stack(sys._getframe()))[::-1])
            return original(*args, **kwargs)

        around(InstructionTranslatorBase, "run")(self._trace_frame)

    def _trace_frame(self, original: Callable[..., Any], tracer: Any) -> Any:
        if not self._active:
            self._entries.clear()  # Dynamo starts a frame again when it has guessed wrongly.
        self._entries[tracer.f_code] += 1
        self._active.append((tracer, self._entries[tracer.f_code]))
        try:
            return original(tracer)
        except Exception as error:
            self._untraceable = error
            if self._moved_on:
                self._stopped_in = [self._describe(*frame) for frame in self._active]
            self._moved_on = False
            raise
        finally:
            self._active.pop()

    def _describe(self, tracer: Any, entry: int) -> Json:
        span = getattr(tracer.current_instruction, "positions", None)
        return {
            "code": self.place(tracer.f_code),
            "entry": entry,
            "line": tracer.lineno,
            "text": linecache.getline(tracer.f_code.co_filename, tracer.lineno or 0).strip(),
            "end": span and [span.end_lineno, span.end_col_offset],
        }

    def enter(self, compilation: Compilation, args: Any, kwargs: Any) -> None:
        self.calls += 1
        if compilation.function == "torch.compile":
            self._fullgraph |= bool(compilation.options.get("fullgraph"))
            backend = compilation.options.get("backend") or "inductor"
            self._backend = backend if isinstance(backend, str) else "a function"
        self._in_call, self._stopped_in, self._raised = True, [], None
        # The process may not outlive this call.
        self._save(list(traceback.walk_stack(sys._getframe()))[::-1])

    def leave(self) -> None:
        self._in_call, self._stopped_in = False, []

    def _save(self, places: Iterable[tuple[FrameType, int]], is_check: bool = False) -> None:
        frames = [
            {"code": self.place(frame.f_code), "line": line}
            for frame, line in places
            if origins.can_lift_file(file := frame.f_code.co_filename)
            and not origins.is_installed(file)
        ]
        if self._in_call:
            self._stacks.setdefault(str(frames), frames)
        traced = {file: sorted(lines) for file, lines in self._traced.items()}
        found = {"call": self.calls, "in_call": self._in_call, "frames": frames}
        found |= {"packages": self._packages, "is_check": is_check}
        found["only_exports"] = self.calls > 0 and self._backend is None
        found["backend"] = "inductor" if self._backend is None else self._backend
        found |= {"fullgraph": self._fullgraph, "stacks": [*self._stacks.values()]}
        self.save(found | {"traced": traced, "stopped_in": self._stopped_in})

    def finish(self, error: BaseException | None) -> None:
        if self.has_handled(error):
            self.leave()
        is_traced = isinstance(error, Symptom) or self._untraceable in errors.chain(error)
        if error and not is_traced:
            self._stopped_in = []  # That was only a graph break.
        places = [*traceback.walk_tb(error.__traceback__)] if error else []
        self._save(places, is_check=_is_failed_assertion(error, places))
