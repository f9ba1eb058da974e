"""Tells a listener which phase of compilation is starting."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from torch._dynamo.output_graph import OutputGraph
from torch._inductor import codecache, compile_fx
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.graph import GraphLowering
from torch._inductor.scheduler import Scheduler

from ..base.patching import around


class _State:
    listener: Callable[[str], None] | None = None
    phase = ""
    prefix = ""
    # Sub-graphs go through every phase inside one phase of their parent.
    nested = 0


def listen(listener: Callable[[str], None] | None) -> None:
    _State.listener = listener
    _State.phase = _State.prefix = ""


def enter(phase: str) -> None:
    """Phases of a backward pass under torch.compile are reported as `backward PHASE`."""
    if _State.listener and _State.phase != _State.prefix + phase:
        _State.phase = _State.prefix + phase
        _State.listener(_State.phase)


@contextlib.contextmanager
def unannounced() -> Iterator[None]:
    """What happens meanwhile counts as part of the current phase."""
    listener, _State.listener = _State.listener, None
    try:
        yield
    finally:
        _State.listener = listener


def current() -> str:
    return _State.phase


def set_backward(backward: bool) -> None:
    _State.prefix = "backward " if backward else ""


def _mark(owner: Any, name: str, phase: str) -> None:
    @around(owner, name)
    def _hook(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if not _State.nested:
            enter(phase)
        _State.nested += 1
        try:
            return original(*args, **kwargs)
        finally:
            _State.nested -= 1


def install() -> None:
    _mark(GraphLowering, "run", "lowering")
    _mark(Scheduler, "__init__", "scheduling")
    _mark(Scheduler, "codegen", "codegen")
    _mark(AsyncCompile, "__init__", "build")
    _mark(codecache.AotCodeCompiler, "compile", "build")

    @around(OutputGraph, "call_user_compiler")
    def _backend(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        enter("aot")
        compiled = original(*args, **kwargs)
        enter("run")
        return compiled

    @around(compile_fx, "_compile_fx_inner")
    def _inductor(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        resumed = _State.phase
        prefix = _State.prefix
        if resumed.endswith(("aot", "run")):
            set_backward(bool(kwargs.get("is_backward")))
        enter("passes")
        compiled = original(*args, **kwargs)
        _State.prefix = prefix
        enter("aot" if resumed == "aot" else "run")
        return compiled
