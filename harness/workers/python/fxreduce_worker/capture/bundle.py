"""Saves each graph that a process compiles into a bundle, before it can crash."""

import contextlib
import functools
import hashlib
import json
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import fx
from torch._subclasses import FakeTensor
from torch.utils._python_dispatch import _disable_current_modes

from ..hooks.errors import innermost
from ..hooks.patching import around
from ..server.protocol import Json
from ..trial import tensors
from . import encode, modes, settings
from .encode import Provenance

_ACTIVITY_BYTES = 1024
_MOST_RAISED = 8


def _publish(path: Path, data: bytes | memoryview) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_native_id()}")
    partial.write_bytes(data)
    partial.rename(path)


class _Saved:
    """One graph's file in the bundle."""

    def __init__(self, capture: "Capture", name: str, parent: str, label: str) -> None:
        self.name = name
        self.calls = 0
        self._capture = capture
        self._data: Json = {"parent": parent, "label": label, "warnings": []}
        self._dynamic: list[list[int]] = []

    @contextlib.contextmanager
    def _updating(self) -> Iterator[None]:
        """A graph that cannot be saved is noted as such. The program must never notice."""
        try:
            with _disable_current_modes(), torch._C.DisableTorchFunction():
                yield
        except Exception as error:
            self._data["error"] = str(error) or repr(error)
        with contextlib.suppress(OSError):
            path = self._capture.folder / "graphs" / f"{self.name}.json"
            _publish(path, json.dumps(self._data).encode())

    def describe(self, module: fx.GraphModule, inputs: Any, context: Json, options: Json) -> None:
        with self._updating():
            encoder = encode.GraphEncoder(self._capture.save, self._capture.provenance)
            self._data["graph"] = encoder.encode(module)
            around_it = settings.context(module, options, self._data["warnings"])
            self._data["context"] = context | modes.changed(context["level"]) | around_it
            self._dynamic = [
                encode.symbolic_dims(node.meta.get("example_value", value))
                for node, value in zip(module.graph.nodes, inputs)
            ]
            self._set_inputs(inputs)

    def note_call(self, inputs: Any, first_is_known: bool) -> None:
        self.calls += 1
        wanted = self.calls == self._capture.wanted_call
        if "error" not in self._data and wanted and not (first_is_known and self.calls == 1):
            with self._updating():
                self._set_inputs(inputs)

    def note_results(self, results: Any) -> None:
        """A NaN is worth a comparison with eager, even if the program goes on with it."""
        recording = torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()
        if self.calls != self._capture.wanted_call or recording:
            return
        with self._updating(), contextlib.suppress(Exception), torch.no_grad():
            plain = (x for x in results if type(x) is torch.Tensor and x.is_floating_point())
            self._data["gave_nan"] = any(x.isnan().any() for x in plain)

    def note_raised(self, error: Exception) -> None:
        name = type(innermost(error)).__name__
        if name != self._data.get("raised"):
            with self._updating():
                self._data["raised"] = name

    def _set_inputs(self, values: Any) -> None:
        items = [item for item in self._data["graph"]["inputs"] if item.get("role") != "constant"]
        for item, value, dynamic in zip(items, values, self._dynamic):
            if isinstance(value, torch.Tensor):
                item["tensor"] = encode.tensor(value, self._capture.save, dynamic)
                if isinstance(value, torch.nn.Parameter) and not self._data["parent"]:
                    item["role"] = "parameter"
            else:
                item["scalar"] = encode.argument(encode.hint(value))


class Capture:
    def __init__(self, folder: Path, provenance: Provenance, wanted_call: int = 1) -> None:
        """`wanted_call` says which call of each graph has its inputs saved."""
        self.folder = folder
        self.provenance = provenance
        self.wanted_call = wanted_call
        self._start()
        os.register_at_fork(after_in_child=self._start)

    def _start(self) -> None:
        self._count = 0
        self._activity: Json = {"open": [], "raised": [], "call": 0, "events": 0}
        self._file: int | None = None
        self._latest_torch_graph = ""

    def save(self, value: torch.Tensor) -> Json:
        storage = value.untyped_storage()
        saved: Json = {"id": str(storage._cdata)}
        if isinstance(value, FakeTensor) or value.is_meta:
            return saved
        on_cpu = storage.cpu()
        data = tensors.raw_bytes(on_cpu)
        name = f"tensors/{hashlib.sha1(data).hexdigest()}"
        if not (self.folder / name).exists():
            _publish(self.folder / name, data)
        return saved | {"bytes": storage.nbytes(), "path": name}

    def _new(self, parent: str, label: str) -> _Saved:
        self._count += 1
        return _Saved(self, f"{os.getpid():07}-{self._count:04}", parent, label)

    def _report(self) -> None:
        self._activity["events"] += 1
        with contextlib.suppress(OSError):
            if self._file is None:
                path = self.folder / "activity" / str(os.getpid())
                self._file = os.open(path, os.O_WRONLY | os.O_CREAT, 0o644)
            line = json.dumps(self._activity) + "\n"
            os.pwrite(self._file, line.ljust(_ACTIVITY_BYTES).encode(), 0)

    @contextlib.contextmanager
    def _busy_with(self, graph: _Saved) -> Iterator[None]:
        activity = self._activity
        activity["open"].append(graph.name)
        activity["call"] = graph.calls
        self._report()
        try:
            yield
        except Exception as error:
            # Dynamo restarts its analysis by raising through the backend.
            if "Restart" not in type(error).__name__:
                activity["raised"] = [*activity["raised"][-_MOST_RAISED:], graph.name]
                graph.note_raised(error)
            raise
        finally:
            activity["open"].remove(graph.name)
            self._report()

    def watch_dynamo(self) -> None:
        from torch._dynamo.output_graph import OutputGraph

        @around(OutputGraph, "call_user_compiler")
        def _compile(original: Callable[..., Any], output: Any, module: Any, *rest: Any) -> Any:
            graph = self._new("", "after Dynamo")
            self._latest_torch_graph = graph.name
            backend = getattr(output.compiler_fn, "_compiler_name", None) or "inductor"
            context = {"level": "torch", "backend": "dynamo" if backend == "eager" else backend}
            context |= dict.fromkeys(("grad", "backward"), torch.is_grad_enabled())
            options = getattr(output.compiler_fn, "config", None)
            inputs = rest[0] if rest else output.example_inputs()
            graph.describe(module, inputs, context, options if isinstance(options, dict) else {})
            with self._busy_with(graph):
                compiled = original(output, module, *rest)

            @functools.wraps(compiled)
            def call(*args: Any, **kwargs: Any) -> Any:
                graph.note_call(args, first_is_known=True)
                self._latest_torch_graph = graph.name
                with self._busy_with(graph):
                    results = compiled(*args, **kwargs)
                graph.note_results(results)
                return results

            return call

    def watch_inductor(self) -> None:
        from torch._inductor import compile_fx

        graphs: dict[int, _Saved] = {}
        parents: dict[Any, str] = {}

        @around(compile_fx, "_compile_fx_inner")
        def _compile(
            original: Callable[..., Any], module: Any, inputs: Any, *rest: Any, **options: Any
        ) -> Any:
            role = next((r for r in ("backward", "inference") if options.get(f"is_{r}")), "")
            # A backward graph is compiled long after its parent, but has its forward's number.
            parent = parents.setdefault(options.get("graph_id"), self._latest_torch_graph or "-")
            graph = self._new(parent, f"{role or 'forward'}, after AOTAutograd")
            graph.describe(module, inputs, {"level": "aten", "role": role}, {})
            with self._busy_with(graph):
                compiled = original(module, inputs, *rest, **options)
            graphs[id(compiled)] = graph
            return compiled

        @around(compile_fx.CompiledFxGraph, "__call__")
        def _call(original: Callable[..., Any], compiled: Any, inputs: Any) -> Any:
            graph = graphs.get(id(compiled))
            if graph is None:
                return original(compiled, inputs)
            graph.note_call(inputs, first_is_known=False)
            with self._busy_with(graph):
                return original(compiled, inputs)
