"""Builds a graph's inputs as the IR describes them, in the same steps as a written repro.py."""

import ctypes
import hashlib
import json
import mmap
import os
from collections import Counter
from typing import Any

import torch

from ..base import channel
from ..base.protocol import Json
from ..repro import portable
from . import decode

# Larger storages are mapped copy-on-write, so trials share the pages of a model's weights.
_MAP_FROM_BYTES = 1 << 20
_ALIGNMENT = 64


def raw_bytes(storage: torch.UntypedStorage) -> memoryview:
    """The memory of a CPU storage, which must outlive the result."""
    if not storage.nbytes():
        return memoryview(bytearray())
    return memoryview((ctypes.c_ubyte * storage.nbytes()).from_address(storage.data_ptr()))


def _read(path: str, offset: int, size: int, may_map: bool) -> torch.UntypedStorage:
    with open(path, "rb") as file:
        if may_map and size >= _MAP_FROM_BYTES and offset % _ALIGNMENT == 0:
            skip = offset % mmap.ALLOCATIONGRANULARITY
            pages = mmap.mmap(
                file.fileno(), size + skip, access=mmap.ACCESS_COPY, offset=offset - skip
            )
            return torch.frombuffer(pages, dtype=torch.uint8, offset=skip).untyped_storage()
        storage = torch.empty(size, dtype=torch.uint8).untyped_storage()
        file.seek(offset)
        if file.readinto(raw_bytes(storage)) != size:
            raise channel.UnsupportedError(f"{path} has become too short")
        return storage


def _generate(fill: Json, count: int, dtype: torch.dtype) -> torch.Tensor:
    if fill["kind"] == "constant":
        return torch.full((count,), fill["low"]).to(dtype)
    if fill["kind"] == "ramp":
        return torch.arange(1, count + 1).to(dtype)
    generator = torch.Generator().manual_seed(fill["seed"])
    if fill["kind"] == "rng_state":
        # A GPU's state is a seed and an offset, and zeros will do for both.
        state = generator.get_state()
        return state if state.numel() == count else torch.zeros(count, dtype=dtype)
    if dtype.is_floating_point or dtype.is_complex:
        values = torch.randn(count, generator=generator, dtype=torch.float32)
    else:
        values = torch.randint(fill["low"], fill["high"], (count,), generator=generator)
    try:
        return values.to(dtype)
    except RuntimeError as error:
        raise channel.UnsupportedError(f"values of {dtype} cannot be generated") from error


def _storage(spec: Json, dtype: torch.dtype, may_map: bool) -> torch.UntypedStorage:
    size = spec["bytes"]
    if "path" in spec:
        return _read(spec["path"], spec["offset"], size, may_map)
    count = -(-size // dtype.itemsize)
    if size < _MAP_FROM_BYTES:
        return _generate(spec["fill"], count, dtype).untyped_storage()
    recipe = json.dumps([spec["fill"], size, str(dtype)])
    kept = channel.scratch("generated") / hashlib.sha1(recipe.encode()).hexdigest()
    if not kept.exists():
        storage = _generate(spec["fill"], count, dtype).untyped_storage()
        partial = kept.with_suffix(f".{os.getpid()}")
        partial.write_bytes(raw_bytes(storage))
        partial.rename(kept)
    return _read(str(kept), 0, size, may_map)


def _is_plain(spec: Json, dtype: torch.dtype) -> bool:
    expected: list[int] = []
    count = 1
    for size in reversed(spec["sizes"]):
        expected.insert(0, count)
        count *= max(size, 1)
    whole = spec["storage"]["bytes"] == (count * dtype.itemsize if all(spec["sizes"]) else 0)
    return bool(whole and spec["offset"] == 0 and spec["strides"] == expected)


def build(inputs: list[Json], may_map: bool = True) -> list[Any]:
    """New values for `inputs`. Tensors that share a storage in the IR share one here."""
    users = Counter(item["tensor"]["storage"]["id"] for item in inputs if "tensor" in item)
    bases: dict[str, torch.Tensor] = {}

    def tensor(spec: Json, role: str) -> torch.Tensor:
        dtype = getattr(torch, spec["dtype"])
        name = spec["storage"]["id"]
        if spec["zero"]:
            return torch._efficientzerotensor(spec["sizes"], dtype=dtype, device=spec["device"])
        plain = users[name] == 1 and _is_plain(spec, dtype)
        if name not in bases:
            base = torch.empty(0, dtype=dtype).set_(_storage(spec["storage"], dtype, may_map))
            if plain:
                base.set_(base.untyped_storage(), 0, spec["sizes"], spec["strides"])
            bases[name] = base.to(spec["device"])
            if not spec["leaf"]:
                bases[name] = bases[name].requires_grad_().clone()
        value = bases[name]
        if not plain:
            value = value if value.dtype == dtype else value.view(dtype)
            value = value.as_strided(spec["sizes"], spec["strides"], spec["offset"])
        value = value.conj() if spec["conj"] else value
        value = value._neg_view() if spec["neg"] else value
        if role == "parameter":
            return torch.nn.Parameter(value, requires_grad=spec["requires_grad"])
        return value.requires_grad_() if spec["requires_grad"] and spec["leaf"] else value

    with torch.enable_grad():
        values = [
            tensor(item["tensor"], item["role"])
            if "tensor" in item
            else decode.argument(item["scalar"])
            for item in inputs
        ]
    for value, item in zip(values, inputs):
        if "tensor" in item and item["tensor"]["dynamic"]:
            portable.dynamic(value, item["tensor"]["dynamic"])
    return values
