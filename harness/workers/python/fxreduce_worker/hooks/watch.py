"""Watches a user's program: how it ends, and torch once the program has imported it."""

import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING

from .patching import after_import

if TYPE_CHECKING:
    from ..capture.bundle import Capture
    from ..cudagraph.graphed import Checker


@functools.cache
def _capture() -> "Capture":
    from ..capture import bundle, provenance

    call = int(os.environ["FXREDUCE_CAPTURE_CALL"])
    tolerance = float(given) if (given := os.environ.get("FXREDUCE_COMPARE")) else None
    return bundle.Capture(Path(os.environ["FXREDUCE_CAPTURE"]), provenance.of_node, call, tolerance)


@functools.cache
def _checker() -> "Checker":
    from ..cudagraph import graphed
    from ..server import channel

    folder = Path(os.environ["FXREDUCE_CHECK"])
    try:
        return graphed.Checker(folder)
    except channel.UnsupportedError as error:
        (folder / "unsupported").write_text(str(error))
        os._exit(125)


def start() -> None:
    if "FXREDUCE_ENDING" in os.environ:
        from . import ending

        ending.report_to(os.environ["FXREDUCE_ENDING"])
    if "FXREDUCE_CONFINED" in os.environ:
        from ..source import confined

        confined.share_headers()
        confined.prepare(os.environ["FXREDUCE_CONFINED"])
    if "FXREDUCE_CHECK" not in os.environ and "FXREDUCE_CAPTURE" not in os.environ:
        return
    watcher = _checker if "FXREDUCE_CHECK" in os.environ else _capture

    def watch_inductor() -> None:
        from . import builds

        builds.make_atomic()
        watcher().watch_inductor()

    after_import("torch._dynamo.output_graph", lambda _: watcher().watch_dynamo())
    after_import("torch._inductor.compile_fx", lambda _: watch_inductor())
