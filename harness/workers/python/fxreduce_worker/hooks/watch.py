"""Watches a user's program: how it ends, and torch once the program has imported it."""

import ctypes
import functools
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from . import launching, private
from .patching import after_import

if TYPE_CHECKING:
    from ..capture.bundle import Capture
    from ..cudagraph.graphed import Checker
    from ..cudagraph.hand_made import HandMade


@functools.cache
def _capture() -> "Capture":
    from ..capture import bundle, provenance

    call = int(os.environ["FXREDUCE_CAPTURE_CALL"])
    tolerance = float(given) if (given := os.environ.get("FXREDUCE_COMPARE")) else None
    return bundle.Capture(Path(os.environ["FXREDUCE_CAPTURE"]), provenance.of_node, call, tolerance)


@functools.cache
def _watcher_library() -> ctypes.CDLL:
    from ..server import channel, native

    folder = Path(os.environ["FXREDUCE_CHECK"])
    try:
        return ctypes.CDLL(str(native.read_watcher()))
    except channel.UnsupportedError as error:
        (folder / "unsupported").write_text(str(error))
        os._exit(125)


@functools.cache
def _checker() -> "Checker":
    from ..cudagraph import graphed

    return graphed.Checker(Path(os.environ["FXREDUCE_CHECK"]), _watcher_library())


@functools.cache
def _hand_made() -> "HandMade":
    from ..cudagraph import hand_made

    return hand_made.HandMade(Path(os.environ["FXREDUCE_CHECK"]), _watcher_library())


def _watch_for_check() -> None:
    def watch_graphs_made_by_hand(torch: ModuleType) -> None:
        from ..cudagraph import hand_made

        hand_made.watch(torch.cuda.CUDAGraph, _hand_made)

    after_import("torch", watch_graphs_made_by_hand)
    after_import("torch._inductor.cudagraph_trees", lambda trees: _checker().watch_trees(trees))
    after_import("torch._dynamo.backends.cudagraphs", lambda it: _checker().watch_backend(it))


def _warn_of_missing_names() -> None:
    for warning in private.warnings("torch._inductor.compile_fx"):
        print("fxreduce: warning:", warning, file=sys.stderr)


def _choose_backend(backend: str) -> None:
    from ..source import compilers

    compilers.Compilers(backend).install()


def start() -> None:
    launching.follow_children()
    if "FXREDUCE_ENDING" in os.environ:
        from . import ending

        ending.report_to(os.environ["FXREDUCE_ENDING"])
    if "FXREDUCE_CONFINED" in os.environ:
        from ..source import confined

        confined.share_headers()
        confined.prepare(os.environ["FXREDUCE_CONFINED"], {})
    if backend := os.environ.get("FXREDUCE_BACKEND"):
        after_import("torch", lambda _: _choose_backend(backend))
    if "FXREDUCE_CHECK" not in os.environ and "FXREDUCE_CAPTURE" not in os.environ:
        return
    if "FXREDUCE_CHECK" in os.environ:
        _watch_for_check()
    watcher = _checker if "FXREDUCE_CHECK" in os.environ else _capture

    def watch_inductor() -> None:
        from . import builds

        _warn_of_missing_names()
        builds.make_atomic()
        watcher().watch_inductor()

    after_import("torch._dynamo.output_graph", lambda _: watcher().watch_dynamo())
    after_import("torch._inductor.compile_fx", lambda _: watch_inductor())
