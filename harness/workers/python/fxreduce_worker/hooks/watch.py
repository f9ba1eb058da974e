"""Watches a user's program: how it ends, and torch once the program has imported it."""

import functools
import importlib.abc
import importlib.util
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..capture.bundle import Capture
    from ..cudagraph.graphed import Checker


class _AfterImport(importlib.abc.MetaPathFinder):
    def __init__(self, hooks: dict[str, Callable[[], None]]) -> None:
        self._hooks = hooks

    def find_spec(self, name: str, *_: Any) -> Any:
        hook = self._hooks.pop(name, None)
        spec = importlib.util.find_spec(name) if hook else None
        if hook and spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_hook(module: ModuleType) -> None:
                load(module)
                hook()

            spec.loader.exec_module = load_and_hook  # type: ignore[method-assign]
        return spec


@functools.cache
def _capture() -> "Capture":
    from ..capture import bundle, provenance

    call = int(os.environ["FXREDUCE_CAPTURE_CALL"])
    return bundle.Capture(Path(os.environ["FXREDUCE_CAPTURE"]), provenance.of_node, call)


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
    if "FXREDUCE_CHECK" not in os.environ and "FXREDUCE_CAPTURE" not in os.environ:
        return
    watcher = _checker if "FXREDUCE_CHECK" in os.environ else _capture

    def watch_inductor() -> None:
        from . import builds

        builds.make_atomic()
        watcher().watch_inductor()

    hooks = {
        "torch._dynamo.output_graph": lambda: watcher().watch_dynamo(),
        "torch._inductor.compile_fx": watch_inductor,
    }
    sys.meta_path.insert(0, _AfterImport(hooks))
