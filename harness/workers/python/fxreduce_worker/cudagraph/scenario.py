"""Runs a cudagraph scenario on the GPU, and compares each read with a copy made earlier."""

import dataclasses
import importlib
import re
from collections.abc import Callable

import torch
from torch.fx.experimental.proxy_tensor import make_fx

from ..base import channel
from ..base.protocol import Json, ScenarioRequest
from ..hooks import phases
from ..ir import decode, encode
from ..trial import libtorch


def _through_cupy(tensor: torch.Tensor) -> torch.Tensor:
    try:
        cupy = importlib.import_module("cupy")
    except ImportError:
        raise channel.UnsupportedError("the scenario needs CuPy") from None
    return torch.from_dlpack(cupy.from_dlpack(tensor.detach()))


_DERIVED: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "detach": lambda x: x.detach(),
    "view": lambda x: x.view(x.shape),
    "slice": lambda x: x[0:] if x.dim() else x[...],
    "data": lambda x: x.data,
    "contiguous": lambda x: x.contiguous(),
    "dlpack": lambda x: torch.from_dlpack(x.detach()),
    "cupy": _through_cupy,
    "clone": lambda x: x.clone(),
    "add_zero": lambda x: x + 0,
}


@dataclasses.dataclass
class _Held:
    tensor: torch.Tensor
    expected: torch.Tensor
    base: torch.Tensor | None = None


def _made_up(item: Json) -> torch.Tensor:
    options: Json = {
        "dtype": getattr(torch, item["dtype"]),
        "device": "cpu" if item["on_cpu"] else "cuda",
    }
    if item["below"]:
        value = torch.randint(item["below"], item["shape"], **options)
    else:
        value = torch.randn(item["shape"], **options)
    if item["kind"] == "buffer":
        torch._dynamo.mark_static_address(value)
    return torch.nn.Parameter(value, not item["below"]) if item["parameter"] else value


def _copy_of(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().clone()


def _is_invalidation(error: RuntimeError) -> bool:
    return "CUDAGraphs that has been overwritten" in str(error)


def _raises(tensor: torch.Tensor) -> bool:
    try:
        _copy_of(tensor)
    except RuntimeError:
        return True
    return False


class _Player:
    """Plays the steps with torch.compile, or with every call in eager mode."""

    def __init__(self, request: Json, compiled: bool) -> None:
        self._inputs = request["inputs"]
        self.modules = [decode.module(graph, {}) for graph in request["graphs"]]
        options: Json = {"mode": "reduce-overhead"} if request["backend"] == "inductor" else {}
        options |= {"backend": request["backend"], "dynamic": False}
        self._functions = [
            torch.compile(module, **options) if compiled else module for module in self.modules
        ]
        self.held: dict[str, _Held] = {}
        self._renew(every=True)

    def _renew(self, every: bool) -> None:
        """Each call gets new values, so that an overwrite changes what a stale output holds."""
        for item in self._inputs:
            if every or item["kind"] == "fresh":
                value = _made_up(item)
                self.held[item["name"]] = _Held(value, _copy_of(value))

    def perform(self, op: Json, seen: Json) -> None:
        kind = op["kind"]
        if kind == "call":
            self._renew(every=False)
            self._call(op, seen)
        elif kind == "mark_step":
            torch.compiler.cudagraph_mark_step_begin()
        elif kind == "drop":
            for name in op["args"]:
                del self.held[name]
        else:
            self._use(op, self.held[op["args"][0]], seen)

    def _use(self, op: Json, held: _Held, seen: Json) -> None:
        kind = op["kind"]
        if kind in ("read", "copy", "backward"):
            self._check(held, seen)
        if kind == "backward":
            leaves = [self.held[item["name"]].tensor for item in self._inputs if item["parameter"]]
            torch.autograd.grad(held.tensor.sum(), leaves, allow_unused=True)
        elif kind == "keep":
            self.held[op["outs"][0]] = held
        elif kind == "copy":
            copy = _DERIVED[op["how"]](held.tensor)
            self.held[op["outs"][0]] = _Held(copy, _copy_of(copy))
        elif kind == "alias":
            base = held.tensor if held.base is None else held.base
            self.held[op["outs"][0]] = _Held(_DERIVED[op["how"]](held.tensor), held.expected, base)

    @staticmethod
    def _check(held: _Held, seen: Json) -> None:
        if held.base is not None:
            seen["base_raises"] = _raises(held.base)
        if not torch.allclose(_copy_of(held.tensor), held.expected, 0, 0, equal_nan=True):
            seen["status"] = "overwritten"

    def _call(self, op: Json, seen: Json) -> None:
        args = [self.held[name] for name in op["args"]]
        for held in args:
            self._check(held, seen)
        with torch.no_grad():
            expected = self.modules[op["graph"]](*(_copy_of(held.tensor) for held in args))
        function = (self.modules if op["eager"] else self._functions)[op["graph"]]
        outputs = function(*(held.tensor for held in args))
        for name, output, eager in zip(op["outs"], outputs, expected):
            self.held[name] = _Held(output, _copy_of(output))
            if not torch.allclose(self.held[name].expected, eager, 1e-3, 1e-3, equal_nan=True):
                seen["wrong"] = True


def _on_trees(request: Json) -> list[Json]:
    if request["inject"] == "no_storage_invalidation":
        # An injected fault: the runtime as it was when it marked only tensors.
        torch._C._set_storage_data_ptr_access_error_msg = lambda *_: None
    # All of a scenario's graphs share one wrapper frame, and so one limit on recompiles.
    torch._dynamo.config.cache_size_limit = torch._dynamo.config.accumulated_cache_size_limit
    player = _Player(request, compiled=True)
    results = []
    for index, op in enumerate(request["ops"]):
        seen = {"op": index, "status": "intact"}
        results.append(seen)
        try:
            player.perform(op, seen)
        except RuntimeError as error:
            if not _is_invalidation(error):
                raise
            trace = str(error).rpartition("has been overwritten")[2]
            seen |= {"status": "raised", "names": re.findall(r"\b(v\d+) = ", trace)}
            if op["kind"] != "read":
                break
    return results


def _with_aten_graphs(request: Json, player: _Player) -> Json:
    """Plays the steps in eager mode, and traces each call for the shapes that it is given."""
    known: dict[str, int] = {}
    graphs: list[Json] = []
    for op in request["ops"]:
        if op["kind"] == "call" and request["runtime"] != "trees":
            args = [player.held[name].tensor.detach() for name in op["args"]]
            op["aten"] = known.setdefault(str((op["graph"], [x.shape for x in args])), len(known))
            if op["aten"] == len(graphs):
                traced = make_fx(player.modules[op["graph"]])(*map(torch.clone, args))
                graphs.append(encode.GraphEncoder(lambda _: {}, lambda _: ("", "")).encode(traced))
        if op["kind"] != "mark_step":
            player.perform(op, {})
    return request | {"aten": graphs}


def run(asked: ScenarioRequest) -> list[Json]:
    """Returns what each op saw."""
    request: Json = dict(asked)
    torch.manual_seed(0)
    torch.set_grad_enabled(request["grad"])
    phases.enter("eager")
    request = _with_aten_graphs(request, _Player(request, compiled=False))
    phases.enter("run")
    if request["runtime"] == "trees":
        return _on_trees(request)
    return libtorch.run(request, cuda=True)[0]["answer"]
