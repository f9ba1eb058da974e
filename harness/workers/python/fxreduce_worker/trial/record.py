"""Runs a graph in eager mode and saves what each node gave, so that the search can cut anywhere."""

import contextlib
import json
import os
import shutil
from pathlib import Path
from typing import Any

import torch
from torch import fx
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._pytree import tree_leaves

from ..base.protocol import Json, RecordRequest
from ..hooks import phases
from ..ir import decode, encode, tensors
from ..repro import portable
from .runnable import Runnable

_SMALL_BYTES = 1 << 16
_MOST_INDEX_BYTES = 64 << 20
_LEAST_ROOM = 2 << 30
_ALIGNMENT = 64


class _Pack:
    """One file that holds each storage once for each state it has been in."""

    def __init__(self, path: Path, room: int) -> None:
        self._file = path.open("wb")
        self._room = min(room, shutil.disk_usage(path.parent).free // 2)
        self._ids: dict[StorageWeakRef, str] = {}
        self._saved: dict[StorageWeakRef, Json] = {}
        self.owner = ""

    def adopt(self, value: torch.Tensor, spec: Json) -> None:
        """An input's bytes are on disk already, or can be generated again."""
        key = StorageWeakRef(value.untyped_storage())
        self._ids.setdefault(key, spec["id"])
        if "path" in spec or spec["bytes"] > _SMALL_BYTES:
            self._saved.setdefault(key, spec)

    def forget(self, value: torch.Tensor) -> None:
        self._saved.pop(StorageWeakRef(value.untyped_storage()), None)

    def save(self, value: torch.Tensor) -> Json:
        storage = value.untyped_storage()
        key = StorageWeakRef(storage)
        if key not in self._saved:
            name = self._ids.setdefault(key, f"{self.owner}.{len(self._ids)}")
            saved = self._saved[key] = {"id": name, "bytes": storage.nbytes()}
            # Made-up floats still make a valid graph. Made-up indices would not.
            always = _SMALL_BYTES if value.is_floating_point() else _MOST_INDEX_BYTES
            if storage.nbytes() <= always or self._file.tell() + storage.nbytes() <= self._room:
                offset = self._file.seek(-self._file.tell() % _ALIGNMENT, os.SEEK_CUR)
                on_cpu = storage.cpu()
                self._file.write(tensors.raw_bytes(on_cpu))
                self._file.flush()
                saved |= {"path": self._file.name, "offset": offset}
        return self._saved[key]


class _Recorder(fx.Interpreter):
    def __init__(self, runnable: Runnable, folder: Path, keep_values: bool) -> None:
        super().__init__(runnable.module)
        self.extra_traceback = False
        self._runnable = runnable
        inputs = sum(x["tensor"]["storage"]["bytes"] for x in runnable.arguments if "tensor" in x)
        self._pack = _Pack(folder / "values.bin", max(_LEAST_ROOM, inputs) * keep_values)
        # Written line by line, so that a crash leaves the values before it.
        self._lines = (folder / "values.jsonl").open("w", buffering=1)
        self._shapes = _symbolic_values(runnable) if runnable.is_dynamic() else {}

    def record(self) -> None:
        inputs = self._runnable.make_inputs()
        for item, value in (*zip(self._runnable.arguments, inputs), *self._runnable.constants):
            if "tensor" in item and not item["tensor"]["zero"]:
                self._pack.adopt(value, item["tensor"]["storage"])
            self._write(item["name"], value, None)
        self.run(*inputs)

    def run_node(self, n: fx.Node) -> Any:
        if not decode.is_label(n.name):
            return super().run_node(n)
        operands = [x for x in tree_leaves([self.env[a] for a in n.all_input_nodes]) if _dense(x)]
        versions = [x._version for x in operands]
        random_state = _random_state()
        result, reshaped = self._call(n)
        written = [x for x, version in zip(operands, versions) if x._version != version]
        for x in written:
            self._pack.forget(x)
        uninitialised = "empty" in str(n.target) and _dense(result)
        if uninitialised:
            result.untyped_storage().fill_(0)
        self._write(
            self._runnable.graph["nodes"][decode.index_of(n.name)]["name"],
            result,
            self._shapes.get(n),
            mutating=bool(written),
            reshaped=reshaped,
            unrepeatable=uninitialised or random_state != _random_state(),
        )
        return result

    def _call(self, n: fx.Node) -> tuple[Any, bool]:
        try:
            return super().run_node(n), False
        except RuntimeError:
            if n.target is not torch.ops.aten.view.default:
                raise
        # Inductor turns views into reshapes, so it accepts strides here that eager does not.
        args, _ = self.fetch_args_kwargs_from_env(n)
        return torch.ops.aten.reshape.default(*args), True

    def _write(self, name: str, value: Any, symbolic: Any, **facts: bool) -> None:
        self._pack.owner = name
        line = {"name": name, "value": self._describe(value, symbolic), **facts}
        self._lines.write(json.dumps(line) + "\n")

    def _describe(self, value: Any, symbolic: Any) -> Json:
        try:
            if isinstance(value, torch.Tensor):
                dims = [d for d in encode.symbolic_dims(symbolic) if _backed(symbolic.shape[d])]
                return {"tensor": encode.tensor(value, self._pack.save, dims)}
            if isinstance(value, (list, tuple)):
                parts = symbolic if isinstance(symbolic, (list, tuple)) else [None] * len(value)
                return {"items": [self._describe(*pair) for pair in zip(value, parts)]}
            return {"symbolic" if _backed(symbolic) else "literal": encode.argument(value)}
        except encode.NotDataError:
            return {}


def _dense(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.layout == torch.strided


def _backed(size: Any) -> bool:
    return encode.is_symbolic(size) and size.node.hint is not None


def _random_state() -> list[bytes]:
    states = [torch.get_rng_state()]
    if torch.cuda.is_initialized():
        states.append(torch.cuda.get_rng_state())
    return [bytes(tensors.raw_bytes(state.untyped_storage())) for state in states]


def _symbolic_values(runnable: Runnable) -> dict[fx.Node, Any]:
    """Each node's value on fake tensors, which shows the sizes that follow the inputs."""
    interpreter = fx.Interpreter(runnable.module, garbage_collect_values=False)
    # Where fake tensors cannot follow the graph, later values are cut with static sizes.
    with contextlib.suppress(Exception), torch.no_grad():
        fakes = portable.symbolic(runnable.make_inputs())
        with torch._guards.detect_fake_mode(fakes):
            interpreter.run(*fakes)
    return interpreter.env


def run(runnable: Runnable, request: RecordRequest) -> None:
    recorder = _Recorder(runnable, Path(os.environ["FXREDUCE_JOB"]), request["keep_values"])
    phases.enter("eager")
    recorder.record()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
