"""Lists the patterns, passes, decompositions and lowerings that a compile uses, or skips one.

FXREDUCE_SKIP is the `KIND NAME` of the part to skip. FXREDUCE_NOTES is a folder, which gets the
parts in `parts` and the generated kernels in `kernel.cpp` and `kernel.py`.
"""

import functools
import inspect
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch._inductor import codecache, config, lowering, pattern_matcher
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.graph import GraphLowering
from torch.fx.experimental import proxy_tensor
from torch.fx.passes.graph_transform_observer import GraphTransformObserver

from ..base.patching import around
from . import bisector

Fn = Callable[..., Any]
_ROOT = os.path.dirname(os.path.dirname(torch.__file__)) + os.sep


def _file_of(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    code = getattr(inspect.unwrap(function), "__code__", None)
    return code.co_filename.removeprefix(_ROOT) if code else ""


def _append(name: str, text: str) -> None:
    """At once, since the next step may crash."""
    if folder := os.environ.get("FXREDUCE_NOTES"):
        with Path(folder, name).open("a") as file:
            file.write(text + "\n")


def _is_skipped(kind: str, name: str, function: Any, group: str) -> bool:
    part = {"kind": kind, "name": name, "file": _file_of(function), "group": group}
    _append("parts", json.dumps(part))
    return os.environ.get("FXREDUCE_SKIP") == f"{kind} {name}"


def _watch_passes() -> None:
    group = [""]

    def apply_pass(original: Fn, observer: Any, function: Fn) -> Any:
        group[0] = getattr(observer, "subsystem", None) or ""
        if _is_skipped("pass", observer.passname, function, group[0]):
            return None
        before = "FXREDUCE_NOTES" in os.environ and str(observer.gm.graph)
        result = original(observer, function)
        if before and before == str(observer.gm.graph):
            _append("parts", json.dumps({"idle": observer.passname}))
        return result

    def apply_pattern(original: Fn, entry: Any, *args: Any) -> Any:
        handler = getattr(entry, "handler", None) or entry.normalize_args
        name = getattr(entry, "pattern_name", None) or getattr(handler, "__name__", "pattern")
        return None if _is_skipped("pattern", name, handler, group[0]) else original(entry, *args)

    for name in ("apply_gm_pass", "apply_graph_pass"):
        around(GraphTransformObserver, name)(apply_pass)
    for kind in pattern_matcher.PatternEntry.__subclasses__():
        around(kind, "apply")(apply_pattern)


def _watch_ops() -> None:
    @around(proxy_tensor, "maybe_handle_decomp")
    def _decompose(original: Fn, mode: Any, op: Any, *rest: Any) -> Any:
        table = getattr(mode, "decomposition_table", None) or getattr(
            proxy_tensor, "CURRENT_DECOMPOSITION_TABLE", {}
        )
        if op in table and _is_skipped("decomposition", str(op), table[op], "decomposition"):
            return NotImplemented
        return original(mode, op, *rest)

    @around(GraphLowering, "call_function")
    def _lower(original: Fn, graph: Any, target: Any, args: Any, kwargs: Any) -> Any:
        has_one = isinstance(target, torch._ops.OpOverload) and target in lowering.lowerings
        if has_one and _is_skipped(
            "lowering", str(target), lowering.lowerings[target], "lowerings"
        ):
            return lowering.fallback_handler(target, add_to_fallback_set=False)(*args, **kwargs)
        return original(graph, target, args, kwargs)


def _watch_kernels() -> None:
    def saving(name: str) -> Fn:
        def save(
            original: Fn, compiler: Any, first: Any, source: str, *rest: Any, **more: Any
        ) -> Any:
            _append(name, source)
            return original(compiler, first, source, *rest, **more)

        return save

    around(AsyncCompile, "cpp_pybinding")(saving("kernel.cpp"))
    around(AsyncCompile, "triton")(saving("kernel.py"))


def _build_with_usual_flags() -> None:
    """Scalar kernels can then use the header that is precompiled for vector kernels."""

    @around(codecache, "pick_vec_isa")
    def _pick(original: Fn) -> Any:
        with config.patch({"cpp.simdlen": None}):
            return original()


def install(env: Mapping[str, str]) -> None:
    """Does what the variables of a job ask for."""
    if "TORCH_BISECT_SUBSYSTEM" in env:
        bisector.install()
    if "FXREDUCE_USUAL_FLAGS" in env and hasattr(codecache, "_precompile_header"):
        _build_with_usual_flags()
    if "FXREDUCE_SKIP" in env or "FXREDUCE_NOTES" in env:
        _watch_passes()
        _watch_ops()
        _watch_kernels()
