"""Builds a graph's CPU kernels together.

Most of a small kernel's build time goes to the templates of its header, even a precompiled one.
Kernels that share a source file pay for that once. Each keeps its code and its flags.
"""

import array
import functools
import hashlib
import json
import math
import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.codecache import CppPythonBindingsCodeCache

from ..base import channel
from ..base.patching import around
from .builds import write_atomically

_KERNELS_PER_BUILD = 4
_PLAIN_KERNEL = re.compile(r'\s*(#include [^\n]*)\s*extern "C"\s+void\s+kernel(\(.*)', re.DOTALL)
_BATCH_ARGUMENTS = ["int64_t", "int64_t"]


class Kernel:
    """Stands for a kernel in the generated module, until and after it is built."""

    def __init__(self, argtypes: list[str], source: str) -> None:
        self.argtypes = argtypes
        self.source = source
        self.function: Callable[..., Any] | None = None
        self.note = channel.scratch("kernels") / hashlib.sha1(source.encode()).hexdigest()

    def __call__(self, *args: Any) -> Any:
        return self.load()(*args)

    def can_share(self) -> bool:
        simple = all(kind.endswith(("*", "int64_t")) for kind in self.argtypes)
        return simple and bool(_PLAIN_KERNEL.fullmatch(self.source))

    def load(self) -> Callable[..., Any]:
        if self.function is None:
            batch, slot = json.loads(self.note.read_text()) if self.note.exists() else (None, 0)
            if batch is None:
                self.function = _load(self.argtypes, self.source)
                write_atomically(self.note, json.dumps([None, 0]))
            else:
                self.function = functools.partial(_call_slot, _load(_BATCH_ARGUMENTS, batch), slot)
        return self.function


def install() -> None:
    pending: list[Kernel] = []

    @around(AsyncCompile, "cpp_pybinding")
    def _defer(_original: Any, _self: Any, argtypes: list[str], source: str) -> Kernel:
        pending.append(Kernel(argtypes, source))
        return pending[-1]

    @around(AsyncCompile, "wait")
    def _build(original: Callable[..., None], *args: Any) -> None:
        kernels = pending.copy()
        pending.clear()
        rejected = _build_together(kernels)
        for kernel in sorted(kernels, key=lambda kernel: kernel.source not in rejected):
            kernel.load()
        original(*args)


def _load(argtypes: list[str], source: str) -> Callable[..., Any]:
    function: Callable[..., Any] = CppPythonBindingsCodeCache.load_pybinding(argtypes, source)
    return function


def _call_slot(batch: Callable[..., Any], slot: int, *args: Any) -> None:
    words = array.array("q", [a.data_ptr() if isinstance(a, torch.Tensor) else a for a in args])
    batch(slot, words.buffer_info()[0])


def _build_together(kernels: list[Kernel]) -> set[str]:
    """Returns the sources that the compiler finds fault with."""
    rejected: set[str] = set()
    new = list({k.source: k for k in kernels if k.can_share() and not k.note.exists()}.values())
    if len(new) < 2:
        return rejected
    count = min(len(os.sched_getaffinity(0)), math.ceil(len(new) / _KERNELS_PER_BUILD))
    batches = [new[start::count] for start in range(count)]
    sources = [_batch_source(batch) for batch in batches]
    with ThreadPoolExecutor(count) as pool:
        loaders = [
            CppPythonBindingsCodeCache.load_pybinding_async(
                _BATCH_ARGUMENTS, source, submit_fn=pool.submit
            )
            for source in sources
        ]
    for batch, source, load in zip(batches, sources, loaders):
        try:
            load()
        except Exception as error:
            # Each is then built alone, and the one at fault gives Inductor's own error.
            rejected |= {k.source for at, k in enumerate(batch) if f"k{at}::kernel" in str(error)}
            continue
        for slot, kernel in enumerate(batch):
            write_atomically(kernel.note, json.dumps([source, slot]))
    return rejected


def _batch_source(batch: list[Kernel]) -> str:
    parts, calls = [], []
    for slot, kernel in enumerate(batch):
        header, definition = _PLAIN_KERNEL.findall(kernel.source)[0]
        args = ", ".join(f"({kind})words[{i}]" for i, kind in enumerate(kernel.argtypes))
        # Each keeps its name, which is part of the errors that it raises.
        parts.append(f"namespace k{slot} {{ __attribute__((noinline)) void kernel{definition} }}")
        calls.append(f"  if (slot == {slot}) k{slot}::kernel({args});")
    entry = 'extern "C" void kernel(int64_t slot, int64_t address) {'
    return "\n".join([header, *parts, entry, "  auto* words = (int64_t*)address;", *calls, "}\n"])
