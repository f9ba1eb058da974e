"""One graph's file in a bundle, kept up to date as the graph is compiled and called."""

import contextlib
import copy
import math
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import torch
from torch import fx
from torch.utils._python_dispatch import _disable_current_modes

from ..base.errors import innermost
from ..base.protocol import Json
from ..eager import comparing
from ..ir import encode, modes, settings
from . import keeping

if TYPE_CHECKING:
    from .bundle import Capture


# In a record, a look for a NaN that takes longer than this is followed by a pause.
_FREE_SECONDS, _PAUSE_FACTOR = 50e-6, 400


def steers_control(error: Exception) -> bool:
    """By raising, Dynamo restarts its analysis and a checkpoint ends its recomputation."""
    return any(word in type(error).__name__ for word in ("Restart", "StopRecomputation"))


class SavedGraph:
    def __init__(self, capture: "Capture", name: str, parent: str, label: str) -> None:
        self.name = name
        self.calls = 0
        self._capture = capture
        self._data: Json = {"parent": parent, "label": label, "warnings": []}
        self._dynamic: list[list[int]] = []
        self._reference: comparing.Reference | None = None
        # The compiled function that it is a part of, whose calls are its steps.
        self.function: Any = None
        self.snapshot = ""  # Of the call that it was compiled in, or that it went wrong in.
        self.keeper = keeping.Keeper()
        self.next_look = 0.0  # For a NaN, in a record.
        # What its process shows as it runs and after, once its calls need little watching.
        self.steady: tuple[bytes, bytes] | None = None
        self.looks_afterwards = False  # Its inputs outlast a call, so nothing need be kept.

    @contextlib.contextmanager
    def _updating(self) -> Iterator[None]:
        """A graph that cannot be saved is noted as such. The program must never notice."""
        try:
            with _disable_current_modes(), torch._C.DisableTorchFunction():
                yield
        except Exception as error:
            self._data["error"] = str(error) or repr(error)
            if isinstance(error, OSError):
                self._capture.give_up(error)
        self._capture.write_graph(self.name, self._data | {"snapshot": self.snapshot})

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
            if (tolerance := self._capture.options.tolerance) is not None:
                self._reference = comparing.Reference(module, tolerance)
                self._data["compared"] = self._reference.usable

    def note_promises(self, module: fx.GraphModule, options: Json) -> None:
        """Which inputs of an ATen graph are static, and which outputs must keep their strides."""
        if "error" in self._data:
            return
        with self._updating():
            graph = self._data["graph"]
            passed = [item for item in graph["inputs"] if item.get("role") != "constant"]
            for position in options.get("static_input_idxs") or ():
                if position < len(passed):
                    passed[position]["static"] = True
            *_, output = module.graph.nodes
            positions = output.meta.get("user_visible_output_idxs", ())
            visible = {str(output.args[0][at]) for at in positions}
            visible.update(options.get("user_visible_outputs") or ())  # As torch 2.5 says it.
            for node in graph["nodes"]:
                if node["name"] in visible:
                    node["keeps_strides"] = True

    def asks_for_cuda_graphs(self) -> bool:
        context = self._data.get("context", {})
        return context.get("backend") == "cudagraphs" or bool(
            context.get("config", {}).get("torch._inductor.config.triton.cudagraphs")
        )

    def note_call(self, inputs: Any, first_is_known: bool) -> None:
        self.calls += 1
        wanted = self.calls == self._capture.options.call and "wrong" not in self._data
        if "error" not in self._data and wanted and not (first_is_known and self.calls == 1):
            with self._updating():
                self._set_inputs(inputs)
        if self.calls == 2:
            with self._updating():
                self._data["called_again"] = True

    def run(self, call: Callable[[], Any], inputs: Any, written: Any) -> Any:
        """Makes a call, and looks at its results. It changes the inputs at `written`."""
        started = time.perf_counter()
        # On a GPU the results may not be read while a CUDA graph is being captured.
        self.looks_afterwards = not self.keeper.overwritten and not torch.cuda.is_initialized()
        if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
            return call()
        before = self._reference.before_call(inputs) if self._reference else None
        changed = {position: inputs[position] for position in written} if before else {}
        kept = before or (self.keeper.keep(inputs) if self.calls > 1 else None)
        with self._capture.calling(self, kept) as calls:
            started -= time.perf_counter()
            try:
                results = call()
            except Exception as error:
                if self.note_raised(error):
                    self._save_call(kept, {})
                raise
            started += time.perf_counter()
        if self._reference and before:
            self._compare(self._reference, before, results, changed)
        self.look_for_nan(results, calls, started)
        return results

    def look_for_nan(
        self, results: Any, calls: list[tuple["SavedGraph", Any]], started: float
    ) -> None:
        """`calls` are this graph and those within it, with their inputs."""
        # What a forward graph saves for its backward may hold a NaN that is never used.
        if (
            "gave_nan" in self._data
            or self._data.get("context", {}).get("role", "backward") != "backward"
        ):
            self.next_look = math.inf
            return
        if comparing.seems_to_have_nan(results):
            for graph, its_inputs in reversed(calls):
                graph._note_nan(its_inputs)
        now = time.perf_counter()
        self.next_look = now + _PAUSE_FACTOR * (now - started - _FREE_SECONDS)

    def _compare(
        self, reference: comparing.Reference, inputs: Any, results: Any, changed: Any
    ) -> None:
        problem = reference.difference(inputs, results, changed)
        if reference.gap is not None:
            activity = self._capture.activity
            activity.compared, activity.gap = (
                activity.compared + 1,
                max(activity.gap, reference.gap),
            )
        if problem:
            self._reference = None
            self._save_call(inputs, {"wrong": self._capture.step_of(self)})

    def _note_nan(self, inputs: list[Any] | None) -> None:
        with self._updating():
            self._data["gave_nan"] = True
        if "wrong" not in self._data:
            self._save_call(inputs, {"nan": self._capture.step_of(self)})

    def _save_call(self, inputs: list[Any] | None, incident: Json) -> None:
        """Puts this call's inputs in place of those that were saved, if they could be kept."""
        if "error" in self._data or (inputs is None and self.calls != self._data.get("saved_call")):
            return
        if incident:
            self.snapshot = self._capture.outer_calls.snapshot() or self.snapshot
        earlier = copy.deepcopy(self._data["graph"]["inputs"])
        with self._updating():
            try:
                if self.calls != self._data.get("saved_call"):
                    self._set_inputs(inputs)
                    for outdated in ("nan", "wrong"):
                        self._data.pop(outdated, None)
                self._data |= incident
            except Exception:  # After an error of CUDA's, no tensor can be read.
                self._data["graph"]["inputs"] = earlier

    def note_raised(self, error: Exception) -> bool:
        """Returns whether the error is a new one."""
        name = type(innermost(error)).__name__
        if name == self._data.get("raised") or steers_control(error):
            return False
        with self._updating():
            self._data |= {"raised": name, "raised_in_call": self.calls}
        return True

    def _set_inputs(self, values: Any) -> None:
        items = [item for item in self._data["graph"]["inputs"] if item.get("role") != "constant"]
        for item, value, dynamic in zip(items, values, self._dynamic):
            if isinstance(value, torch.Tensor):
                item["tensor"] = encode.tensor(value, self._capture.save, dynamic)
                if isinstance(value, torch.nn.Parameter) and not self._data["parent"]:
                    item["role"] = "parameter"
            else:
                item["scalar"] = encode.argument(encode.hint(value))
        self._data["saved_call"] = max(self.calls, 1)
