"""Watches a user's program: how it ends, and torch once the program has imported it."""

import ctypes
import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from .base import private
from .base.patching import after_import, around
from .hooks import launching

if TYPE_CHECKING:
    from .base.protocol import Result
    from .capture.bundle import Capture
    from .cudagraph.graphed import Checker
    from .cudagraph.hand_made import HandMade

_record: dict[str, Any] = {}


@functools.cache
def _capture() -> "Capture":
    from .capture import bundle
    from .ir import provenance

    if _record:
        folder, options = _record["folder"], bundle.Options(record_limit=_record["limit"])
    else:
        folder, given = os.environ["FXREDUCE_CAPTURE"], os.environ.get("FXREDUCE_COMPARE")
        call = int(os.environ["FXREDUCE_CAPTURE_CALL"])
        options = bundle.Options(call, float(given) if given else None)
    return bundle.Capture(Path(folder), provenance.of_node, options)


@functools.cache
def _watcher_library() -> ctypes.CDLL:
    from .base import channel, native

    folder = Path(os.environ["FXREDUCE_CHECK"])
    try:
        return ctypes.CDLL(str(native.read_watcher()))
    except channel.UnsupportedError as error:
        (folder / "unsupported").write_text(str(error))
        os._exit(125)


@functools.cache
def _checker() -> "Checker":
    from .cudagraph import graphed

    return graphed.Checker(Path(os.environ["FXREDUCE_CHECK"]), _watcher_library())


@functools.cache
def _hand_made() -> "HandMade":
    from .cudagraph import hand_made

    return hand_made.HandMade(Path(os.environ["FXREDUCE_CHECK"]), _watcher_library())


def _watch_for_check() -> None:
    def watch_graphs_made_by_hand(torch: ModuleType) -> None:
        from .cudagraph import hand_made

        hand_made.watch(torch.cuda.CUDAGraph, _hand_made)

    after_import("torch", watch_graphs_made_by_hand)
    after_import("torch._inductor.cudagraph_trees", lambda trees: _checker().watch_trees(trees))
    after_import("torch._dynamo.backends.cudagraphs", lambda it: _checker().watch_backend(it))


def _warn_of_missing_names() -> None:
    for warning in private.warnings("torch._inductor.compile_fx"):
        print("fxreduce: warning:", warning, file=sys.stderr)


def _watch_graphs(watcher: Callable[[], "Capture | Checker"]) -> None:
    def watch_inductor(_: ModuleType) -> None:
        from .hooks import builds

        _warn_of_missing_names()
        # fxreduce may kill a program that it has started, in the midst of a build.
        if not _record:
            builds.make_atomic()
        watcher().watch_inductor()

    after_import("torch._dynamo.output_graph", lambda _: watcher().watch_dynamo())
    after_import("torch._inductor.compile_fx", watch_inductor)


class _TestHost:
    """What following tests needs of capture, which only a process with torch can import."""

    def process(self) -> str:
        return _capture().process if "torch" in sys.modules else ""

    def calls(self) -> int:
        return _capture().outer_calls.count if _capture.cache_info().currsize else 0

    def save(self, function: Callable[..., Any], arguments: dict[str, Any]) -> str:
        return _capture().outer_calls.save_test(function, arguments) if self.process() else ""

    def discard(self, snapshot: str) -> None:
        if snapshot:
            _capture().snapshots.discard(snapshot)

    def describe(self, error: BaseException) -> "Result":
        from .hooks import ending

        return ending.result_of(error)


def _watch_for_capture(folder: str) -> None:
    from .hooks import tests

    def watch_export(module: ModuleType) -> None:
        # It is imported with torch, long before the rest of capture is worth importing.
        around(module, "export")(lambda *args, **kw: _capture().outer_calls.export(*args, **kw))

    tests.follow(Path(folder, "processes"), _TestHost())
    _watch_graphs(_capture)
    after_import("torch._dynamo", lambda dynamo: _capture().watch_compiles(dynamo))
    after_import("torch.export", watch_export)


def _choose_backend(backend: str) -> None:
    from .source import compilers

    compilers.Compilers(backend).install()


def start() -> None:
    launching.follow_children()
    if "FXREDUCE_ENDING" in os.environ:
        from .hooks import ending

        ending.report_to(os.environ["FXREDUCE_ENDING"])
    if "FXREDUCE_CONFINED" in os.environ:
        from .source import confined

        confined.share_headers()
        confined.prepare(os.environ["FXREDUCE_CONFINED"], {})
    if backend := os.environ.get("FXREDUCE_BACKEND"):
        after_import("torch", lambda _: _choose_backend(backend))
    if "FXREDUCE_CHECK" in os.environ:
        _watch_for_check()
        _watch_graphs(_checker)
    elif "FXREDUCE_CAPTURE" in os.environ:
        _watch_for_capture(os.environ["FXREDUCE_CAPTURE"])


def start_recording(folder: str, limit: int) -> None:
    """For a process that fxreduce has not started. `folder` is a bundle already."""
    _record.update(folder=folder, limit=limit)
    _watch_for_capture(folder)
