"""Writes the snapshot of a call, and notes on it how the call has failed.

harness/trial/snapshots.cpp reads the files.
"""

import collections
import dataclasses
import json
import os
import sys
import threading
import time
from pathlib import Path
from typing import Any

import torch

from ..base import errors, origins
from ..base.protocol import Frame, Json
from ..hooks import ending, tests
from ..ir import literals, modes
from ..snapshot import saving
from .store import Rationed, Store

_MOST_EARLIER = 16
_MOST_FAILURES = 64  # Of one test, or of a process outside its tests.


@dataclasses.dataclass
class Call:
    """What a snapshot is taken of."""

    target: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    options: dict[str, Any]
    function: str = "torch.compile"


def random_state() -> dict[str, torch.Tensor]:
    states = {"cpu": torch.default_generator.get_state()}
    if torch.cuda.is_initialized() and not torch.cuda.is_current_stream_capturing():
        states["cuda"] = torch.cuda.default_generators[torch.cuda.current_device()].get_state()
    return states


def describe(call: Call, store: saving.Store, random: dict[str, torch.Tensor], cells: str) -> Json:
    """Saves the call's objects, and gives the part of its file that loading.py reads."""
    saver = saving.Saver(store, cells)
    pickled = saver.save_call(call.target, call.args, call.kwargs, call.options)
    with torch.utils._python_dispatch._disable_current_modes(), torch._C._DisableFuncTorch():
        states = {device: store.save_bytes(bytes(x.tolist())) for device, x in random.items()}
    return {
        "pickle": store.save_bytes(pickled),
        "sources": saver.sources,
        "imports": sorted(filter(origins.can_lift_module, saver.imports)),
        "path": [os.path.abspath(folder) for folder in sys.path if isinstance(folder, str)],
        "random": states,
        "late": False,
    }


def _code_of(target: Any) -> Any:
    """Dynamo keeps what it has compiled by code, so modules of one class share their history."""
    function = type(target).forward if isinstance(target, torch.nn.Module) else target
    return getattr(function, "__code__", type(target))


def _kind_of(error: BaseException) -> tuple[Any, ...]:
    """Errors of one kind are saved once. Their messages may differ in sizes and the like."""
    inner = errors.innermost(error)
    first_line = "".join(c for c in str(inner).partition("\n")[0] if not c.isdigit())
    raised_at = [(frame.f_code.co_filename, line) for frame, line in errors.places_of(error)[-1:]]
    return tests.current(), type(inner), first_line[:60], *raised_at


class Snapshots:
    """Those of one process."""

    def __init__(self, store: Store, process: str) -> None:
        self._store = store
        self._process = process
        self._files: dict[str, Json] = {}
        self._compiled: dict[Any, list[str]] = collections.defaultdict(list)
        self._failed: dict[tuple[Any, ...], str] = {}
        self._count = 0

    def _write(self, name: str, **fields: Any) -> None:
        self._files[name] = self._files.get(name, {}) | fields
        text = json.dumps(self._files[name], ensure_ascii=False).encode(errors="replace")
        self._store.write(f"snapshots/{name}.json", text)

    def take(self, call: Call, stack: list[Frame], random: Any, **facts: Any) -> str:
        """Returns its name. `facts` has its `number`, and may have `within`, `late`, `is_test`."""
        self._count += 1
        name = f"{self._process}-{self._count:04}"
        is_test = facts.get("is_test")
        history = [] if is_test else self._compiled[_code_of(call.target), "within" in facts]
        facts |= {
            "process": self._process,
            "time": time.time_ns(),
            "function": call.function,
            "positional": len(call.args),
            "keywords": [*call.kwargs],
            "earlier": history[-_MOST_EARLIER:],
            "grad": torch.is_grad_enabled(),
            "cuda": torch.cuda.is_initialized(),
            "stack": stack,
            "in_thread": threading.current_thread() is not threading.main_thread(),
            "fullgraph": bool(call.options.get("fullgraph")),
        }
        try:
            store: saving.Store = Rationed(self._store) if is_test else self._store
            saved = describe(call, store, random, os.getcwd())
            # A patch may belong in one of the files that the call was made from.
            for file in {frame[0] for frame in [*stack, facts["compiled_at"]] if frame}:
                if origins.is_users_file(file) and os.access(file, os.R_OK):
                    copy = self._store.save_bytes(Path(file).read_bytes())
                    saved["sources"].setdefault(os.path.realpath(file), copy)
            facts = saved | facts | {"state": modes.statements(literals.scalar, {})}
            history += [] if facts["late"] else [name]
        except OSError:
            raise
        except Exception as error:  # After an error of CUDA's, no tensor can be read.
            facts["error"] = repr(error)
        self._write(name, **facts)
        return name

    def discard(self, name: str) -> None:
        del self._files[name]
        (self._store.folder / f"snapshots/{name}.json").unlink()

    def is_news(self, error: BaseException) -> bool:
        kind = _kind_of(error)
        count = sum(other[0] == kind[0] for other in self._failed)
        return kind not in self._failed and count < _MOST_FAILURES

    def note_failure(self, name: str, error: BaseException, **facts: Any) -> None:
        """`facts` has `from_compiler`, and may have `in_backward`."""
        if name not in self._files:
            return
        self._failed[_kind_of(error)] = name
        if "failure" in self._files[name]:  # A call may go on after an error, and have another.
            self._count += 1
            first, name = self._files[name], f"{self._process}-{self._count:04}"
            self._files[name] = first | {"uncaught": False}
            self._failed[_kind_of(error)] = name
        facts |= {"test": tests.current(), "failed_at": time.time_ns()}
        self._write(name, failure=ending.result_of(error), **facts)

    def note_uncaught(self, error: BaseException) -> None:
        """This error has ended the process, or failed a test."""
        for link in errors.chain(error):
            if (name := self._failed.get(_kind_of(link), "")) in self._files:
                return self._write(name, uncaught=True)
