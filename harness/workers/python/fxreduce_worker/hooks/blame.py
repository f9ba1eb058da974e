"""Finds which of a trial's nodes the compiler was working on, as hints for the search."""

import linecache
import re
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any

import torch
from torch._inductor import ir, pattern_matcher, scheduler
from torch._inductor.codegen.cpp import CppScheduling
from torch._inductor.codegen.triton import TritonScheduling
from torch._inductor.virtualized import V

from ..base.patching import around

_MARKER = "fxreduce-ops:"
_MOST_NODES = 64
_MOST_GROUPS = 4
_GENERATED_LINE = re.compile(r"\b(v\d+) = ")
_REJECTED_FILE = re.compile(r"^(/[^:\n]+\.cpp):\d+:\d+: ", re.MULTILINE)

_kernels: dict[str, list[Any]] = {}  # The scheduler's nodes, by the code of their kernel.


def label(node: torch.fx.Node) -> str | None:
    """The trial's node that `node` came from. Its line of generated code is in the stack trace."""
    found = _GENERATED_LINE.search(node.meta.get("stack_trace") or "")
    return found[1] if found else None


def _fx_nodes(value: Any) -> Iterable[torch.fx.Node]:
    if isinstance(value, torch.fx.Node):
        yield value
    elif isinstance(value, pattern_matcher.Match):
        yield from value.nodes
    elif isinstance(value, scheduler.BaseSchedulerNode):
        for part in value.get_nodes():
            yield from _fx_nodes(part.node)
    elif isinstance(value, ir.IRNode):
        yield from getattr(value, "origins", ())
    elif isinstance(value, (list, tuple)) and len(value) <= _MOST_NODES:
        for item in value:
            if not isinstance(item, (list, tuple)):
                yield from _fx_nodes(item)


def _labels(values: Iterable[Any]) -> list[str]:
    return sorted({name for value in values for n in _fx_nodes(value) if (name := label(n))})


def in_frames(frames: list[FrameType]) -> list[list[str]]:
    """The nodes that the frames' variables hold, innermost frame first."""
    groups: list[list[str]] = []
    for frame in reversed(frames):
        names = _labels(list(frame.f_locals.values()))
        if frame.f_code.co_filename.startswith("<eval_with_key>") and not names:
            names = _GENERATED_LINE.findall(_source_line(frame))
        if names and names not in groups and len(groups) < _MOST_GROUPS:
            groups.append(names)
    return groups


def _source_line(frame: FrameType) -> str:
    return linecache.getline(frame.f_code.co_filename, frame.f_lineno)


def of_build_error(message: str) -> list[list[str]]:
    """The nodes of the kernel that the C++ compiler has rejected."""
    named = _REJECTED_FILE.search(message)
    if not named or not _kernels:
        return []
    rejected = _lines("".join(linecache.getlines(named[1])))

    def likeness(code: str) -> tuple[float, int]:
        """Inductor fills in a kernel's name after it has defined it."""
        own = _lines(code)
        return len(own & rejected) / len(own), len(own)

    nodes = _kernels[max(_kernels, key=likeness)]
    return [group for node in nodes if (group := _labels([node]))]


def _lines(code: str) -> set[str]:
    return {line.strip() for line in code.splitlines()}


def _note_in_wrapper(nodes: Iterable[Any]) -> None:
    """A crash leaves only a line number in the generated module, so the nodes go above the line."""
    if not V.graph.cpp_wrapper:
        groups = [" ".join(_labels([node])) for node in nodes]
        V.graph.wrapper_code.writeline(f"# {_MARKER} {'|'.join(filter(None, groups))}")


def install() -> None:
    for scheduling in (CppScheduling, TritonScheduling):

        @around(scheduling, "define_kernel")
        def _kernel(
            original: Callable[..., Any], self: Any, code: str, nodes: Any, *rest: Any, **more: Any
        ) -> Any:
            _note_in_wrapper(nodes)
            _kernels.setdefault(code, list(nodes))
            return original(self, code, nodes, *rest, **more)

    @around(scheduler.Scheduler, "codegen_extern_call")
    def _extern(original: Callable[..., Any], self: Any, node: Any) -> Any:
        _note_in_wrapper([node])
        return original(self, node)
