"""Gathers the facts about each compile of a function, from which symptoms are told."""

import dataclasses
import threading
import time
from collections.abc import Callable
from types import CodeType
from typing import Any

import torch

from ..base.patching import around

Fn = Callable[..., Any]


class Symptom(BaseException):
    """Ends a trial that has shown what is sought. Neither Dynamo nor a program catches it."""


@dataclasses.dataclass
class Compile:
    code: CodeType
    is_first: bool  # Of a process that has not warmed up.
    seconds: float = 0  # Of the processor, in this process.
    ops: int = 0
    backend: str = ""  # Empty if no graph was made.
    was_traced: bool = False
    falls_back: bool = False  # Dynamo has given up, so the function runs uncompiled.
    cut: Any = None  # Dynamo's reason to end the graph before the function's end.
    refusals: list[Any] = dataclasses.field(default_factory=list)  # Errors for what it cannot do.
    guards: list[str] = dataclasses.field(default_factory=list)  # That failed, the latest first.
    timers: dict[str, float] = dataclasses.field(default_factory=dict)


class _Thread(threading.local):
    compile: Compile | None = None


def _timers() -> dict[str, float]:
    metrics = torch._dynamo.utils.compilation_time_metrics
    return {name: sum(times) for name, times in [*metrics.items()]}


def _ops() -> int:
    return int(torch._dynamo.utils.counters.get("stats", {}).get("calls_captured", 0))


def watch(
    on_compile: Callable[[Compile], None],
    is_warm: bool,
    clock: Callable[[], float] = time.process_time,
) -> None:
    utils, exc, thread = torch._dynamo.utils, torch._dynamo.exc, _Thread()
    graphs = torch._dynamo.output_graph.OutputGraph

    def note_refusal(original: Fn, error: Exception, *args: Any, **kwargs: Any) -> None:
        original(error, *args, **kwargs)
        if thread.compile:
            thread.compile.refusals.append(error)

    around(exc.Unsupported, "__init__")(note_refusal)
    around(exc.UserError, "__init__")(note_refusal)

    @around(graphs, "__init__")
    def _trace(original: Fn, *args: Any, **kwargs: Any) -> None:
        if thread.compile:
            thread.compile.was_traced = True
        original(*args, **kwargs)

    @around(graphs, "compile_subgraph")
    def _end_graph(original: Fn, output: Any, *args: Any, **kwargs: Any) -> Any:
        if thread.compile:
            reason = kwargs.get("reason")
            thread.compile.cut = reason if getattr(reason, "graph_break", False) else None
            name = getattr(output.compiler_fn, "_compiler_name", None)
            thread.compile.backend = name or "inductor"
        return original(output, *args, **kwargs)

    @around(torch._dynamo.convert_frame.ConvertFrameAssert, "__call__")
    def _compile(original: Fn, converter: Any, frame: Any, *args: Any, **kwargs: Any) -> Any:
        nonlocal is_warm
        if thread.compile:
            return original(converter, frame, *args, **kwargs)
        facts = thread.compile = Compile(frame.f_code, not is_warm)
        known = len(utils.guard_failures.get(facts.code, ()))
        ops, timers = _ops(), _timers()
        started = clock()
        try:
            return original(converter, frame, *args, **kwargs)
        except (exc.Unsupported, exc.UserError):
            facts.falls_back = True
            raise
        finally:
            thread.compile = None
            facts.seconds = clock() - started
            facts.ops = _ops() - ops
            facts.guards = utils.guard_failures.get(facts.code, [])[known:]
            facts.timers = {name: x - timers.get(name, 0) for name, x in _timers().items()}
            is_warm |= facts.ops > 0
            if facts.was_traced or facts.guards:
                on_compile(facts)
