"""Follows the outermost calls of compiled code, and has a snapshot taken of each that compiles.

The snapshot is written before the compiler starts, since a segfault or a hang raises nothing.
"""

import contextlib
import dataclasses
import functools
import os
import sys
import threading
import time
import traceback
import unittest
from collections.abc import Callable
from types import FrameType
from typing import TYPE_CHECKING, Any

import torch

from ..base import errors, origins
from ..base.patching import around
from ..base.protocol import Frame
from ..snapshot import frames, torch_objects
from .snapshots import Call, random_state

if TYPE_CHECKING:
    from .bundle import Capture

Fn = Callable[..., Any]

# The functions inside a call are saved for this long, and this share of the time of compiling.
_FRAME_SECONDS, _FRAME_SHARE = 0.1, 0.03


def _nothing() -> None:
    pass


def _caller() -> Frame | None:
    """The innermost frame that is neither torch's nor ours."""
    for frame, line in traceback.walk_stack(sys._getframe()):
        if origins.can_lift_file(file := frame.f_code.co_filename):
            return os.path.realpath(file), line, frame.f_code.co_name, ""
    return None


def _options(backend: Any = "inductor", **given: Any) -> dict[str, Any]:
    """Those of torch.compile that stand for these arguments of torch._dynamo.optimize."""
    options = {"fullgraph": given.get("nopython") or None, "dynamic": given.get("dynamic")}
    if isinstance(backend, torch._TorchCompileInductorWrapper):
        options["options"] = dict(backend.config) or None
    elif isinstance(backend, torch._TorchCompileWrapper):
        is_named = backend.compiler_name in torch.compiler.list_backends(())
        options |= {"backend": backend.compiler_name if is_named else backend.compiler_fn}
        options |= backend.kwargs
    elif backend != "inductor":
        options["backend"] = backend
    return {name: value for name, value in options.items() if value is not None}


@dataclasses.dataclass(slots=True)
class _Running:
    frame: FrameType  # Torch's wrapper, whose variables are read only if they are needed.
    options: dict[str, Any]
    number: int
    handling: BaseException | None  # What the host was handling as the call began.
    random: Any
    compiled_at: Frame | None
    export: Call | None = None
    snapshot: str = ""
    raised: BaseException | None = None  # The last to come out of a compile or a graph.

    def call(self) -> Call:
        if self.export:
            return self.export
        known = self.frame.f_locals
        target = torch_objects.uncompiled(known["fn"])
        return Call(target, known["args"], known["kwargs"], self.options)

    def runs_test(self) -> bool:
        """Whether a whole test is compiled. The test's own snapshot then stands for the call."""
        return getattr(self.call().target, "__func__", None) is unittest.TestCase.run


class _Thread(threading.local):
    running: _Running | None = None


class OuterCalls:
    def __init__(self, capture: "Capture") -> None:
        self._capture = capture
        self.start()

    def start(self) -> None:
        self._thread = _Thread()
        self.count = 0
        self._frame_seconds = _FRAME_SECONDS

    @property
    def running(self) -> _Running | None:
        return self._thread.running

    def _take(self, running: _Running, call: Call, random: Any, **facts: Any) -> str:
        stack = errors.frames_of(list(traceback.walk_stack(running.frame))[::-1])
        if not running.snapshot:
            self._capture.store.forget_weights()
        facts |= {"number": running.number, "compiled_at": running.compiled_at}
        return self._capture.snapshots.take(call, stack, random, **facts)

    def snapshot(self, late: bool = True) -> str:
        """The name of that of the running call, which is taken now if it has none."""
        running = self.running
        if running and not running.snapshot:
            with self._capture.guarded():
                if not running.runs_test():
                    random = running.random or random_state()
                    running.snapshot = self._take(running, running.call(), random, late=late)
        return running.snapshot if running else ""

    def save_test(self, function: Fn, arguments: dict[str, Any]) -> str:
        running = self.running
        call = Call(function, (), arguments, running.options if running else {})
        call.function = call.function if running else ""
        self._capture.store.forget_weights()
        facts = {"number": self.count, "compiled_at": None, "late": False, "is_test": True}
        name = self._capture.snapshots.take(call, [], random_state(), **facts)
        if running:
            running.snapshot = name
        return name

    def note_raised(self, error: BaseException, from_compiler: bool = True) -> None:
        """It has come out of a part of the running call, which may still catch it."""
        with self._capture.guarded():
            if running := self.running:
                running.raised = error
            if self._capture.snapshots.is_news(error) and (name := self.snapshot()):
                self._capture.note_failure(name, error, from_compiler=from_compiler)

    def _begin(self, frame: FrameType, options: dict[str, Any], place: Frame | None) -> _Running:
        self.count += 1
        # Most calls are never saved, and in a record they must cost next to nothing.
        random = None if self._capture.options.record_limit else random_state()
        running = _Running(frame, options, self.count, sys.exc_info()[1], random, place)
        self._thread.running = running
        return running

    def _end(self) -> None:
        running, error = self._thread.running, sys.exc_info()[1]
        is_new = running and error is not running.handling and error is not running.raised
        if running and is_new and isinstance(error, Exception):
            is_torchs = type(error).__module__.startswith(("torch._", "torch.fx"))
            self.note_raised(error, from_compiler=is_torchs or running.export is not None)
        self._thread.running = None

    def _watch_context(self, context: Any, options: dict[str, Any]) -> None:
        is_watched, place = hasattr(context, torch_objects.OPTIONS), _caller()
        setattr(context, torch_objects.OPTIONS, options)
        if is_watched:
            return

        def enter() -> Fn:
            if self._thread.running or not self._capture.is_on:
                return _nothing
            frame: Any = sys._getframe(1)
            frame = frame.f_back if frame.f_code.co_name == "<listcomp>" else frame
            if "kwargs" not in frame.f_code.co_varnames:  # It is used in a `with`.
                return _nothing
            try:
                self._begin(frame, getattr(context, torch_objects.OPTIONS), place)
            except Exception as error:
                self._capture.give_up(error)
            return self._end

        # An older Dynamo is still on as a nested call enters.
        for function in (enter, _nothing):
            torch._dynamo.eval_frame.skip_code(function.__code__)
        getattr(context, "enter_exit_hooks", []).append(enter)

    def _before_compiling(self, frame: Any) -> None:
        running = self.running
        if not running or running.runs_test():
            return
        is_first = not running.snapshot
        self.snapshot(late=False)
        if self._frame_seconds <= 0 or not origins.function_of(frame.f_code):
            return
        started = time.perf_counter()
        with contextlib.suppress(LookupError):  # Dynamo has not given all its variables.
            target, args, kwargs = frames.call_of(frame)
            outer = running.call().target
            if not is_first or getattr(outer, "__code__", outer) is not getattr(
                target, "__code__", target
            ):
                call = Call(target, tuple(args), kwargs, {} if running.export else running.options)
                self._take(running, call, random_state(), within=running.snapshot, late=False)
        self._frame_seconds -= time.perf_counter() - started

    def watch(self, eval_frame: Any) -> None:
        convert_frame = torch._dynamo.convert_frame

        def optimize(nopython: bool, original: Fn, /, *args: Any, **kwargs: Any) -> Any:
            context = original(*args, **kwargs)
            with self._capture.guarded():
                if not kwargs.get("export"):
                    self._watch_context(
                        context, _options(*args[1:], **{"nopython": nopython} | kwargs)
                    )
            return context

        # The first calls the second for fullgraph=True, and then has the last word on the options.
        around(eval_frame, "_optimize")(functools.partial(optimize, False))
        around(eval_frame, "_optimize_assert")(functools.partial(optimize, True))

        @around(convert_frame.ConvertFrameAssert, "__call__")
        def _compile(original: Fn, converter: Any, frame: Any, *args: Any, **kwargs: Any) -> Any:
            capture, started = self._capture, time.perf_counter()
            with capture.guarded():
                capture.activity.calls, capture.activity.in_call = self.count, 1
                capture.activity.note_compiling(1)
                self._before_compiling(frame)
            try:
                return original(converter, frame, *args, **kwargs)
            except Exception as error:
                # Dynamo raises these to have a frame skipped.
                skips = torch._dynamo.exc.Unsupported, torch._dynamo.exc.UserError
                if torch._dynamo.config.suppress_errors and not isinstance(error, skips):
                    self.note_raised(error)
                raise
            finally:
                self._frame_seconds += _FRAME_SHARE * (time.perf_counter() - started)
                with capture.guarded():
                    capture.activity.note_compiling(-1)

        @around(convert_frame.CatchErrorsWrapper, "__call__")
        def _convert(original: Fn, *args: Any, **kwargs: Any) -> Any:
            try:
                return original(*args, **kwargs)
            except Exception as error:
                self.note_raised(error)
                raise

    def export(
        self, original: Fn, mod: Any, args: Any = (), kwargs: Any = None, **rest: Any
    ) -> Any:
        if self.running or not isinstance(args, tuple):
            return original(mod, args, kwargs, **rest)
        with self._capture.guarded():
            running = self._begin(sys._getframe(), rest, _caller())
            running.export = Call(mod, args, dict(kwargs or {}), rest, "torch.export.export")
            self.snapshot(late=False)
        try:
            return original(mod, args, kwargs, **rest)
        finally:
            self._end()
