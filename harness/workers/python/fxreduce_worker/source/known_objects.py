"""Writes the objects of torch and of other libraries that are made by a call of their own.

Each function gives an expression for a value of its kind, and None for any other.
"""

import logging
import math
import pathlib
import re
from typing import TYPE_CHECKING, Any

import torch

from ..ir import literals

if TYPE_CHECKING:
    from .lifting import Lifter

MOST_ITEMS = 2000
_PLACEMENTS = ("dim", "reduce_op")


def dimension(lifter: "Lifter", value: Any, hint: str) -> str | None:
    """One of the `dynamic_shapes` of an export."""
    if type(value).__module__ != "torch.export.dynamic_shapes":
        return None
    if hasattr(value, "root"):
        start, root = value.fn(0), lifter.write(value.root, "dim")
        return f"({value.fn(1) - start} * {root}{f' + {start}' * bool(start)})"
    if not hasattr(value, "__name__"):
        name = getattr(getattr(value, "type", value), "name", None)
        return name and f"torch.export.Dim.{name}"
    limits = {name: x for name in ("min", "max") if type(x := getattr(value, name)) is int}
    text = f"torch.export.Dim({lifter.arguments([value.__name__], limits)})"
    return lifter.variable(value, hint or "dim", text)


def distributed(lifter: "Lifter", value: Any) -> str | None:
    """These need the process group that modes.py writes."""
    if not type(value).__module__.startswith(("torch.distributed", "torch.nn.parallel")):
        return None
    name, home = type(value).__name__, "torch.distributed.tensor"
    if name == "DistributedDataParallel":
        return f"torch.nn.parallel.{name}({lifter.write(value.module)})"
    if name == "ProcessGroup":
        return f"torch.distributed.distributed_c10d._resolve_process_group({value.group_name!r})"
    if name == "DeviceMesh":
        names = {"mesh_dim_names": value.mesh_dim_names} if value.mesh_dim_names else {}
        given = lifter.arguments([value.device_type, value.mesh.tolist()], names)
    elif name == "DTensor":
        name += ".from_local"
        local = value._local_tensor.detach().requires_grad_(value.requires_grad)
        mesh = lifter.write(value.device_mesh, "mesh")
        given = f"{lifter.write(local)}, {mesh}, {lifter.write(list(value.placements))}"
    elif name in ("Shard", "Replicate", "Partial"):
        given = lifter.arguments([getattr(value, f) for f in _PLACEMENTS if hasattr(value, f)], {})
    else:
        return None
    lifter.imports.add(home)
    text = f"{home}.{name}({given})"
    is_parameter = isinstance(value, torch.nn.Parameter)
    return f"torch.nn.Parameter({text})" if is_parameter else text


def well_known(lifter: "Lifter", value: Any, hint: str) -> str | None:
    """Objects of the standard library, and NumPy's, that models often hold."""
    if isinstance(value, logging.Logger):
        module, call = "logging", "getLogger()"
    elif isinstance(value, pathlib.Path):
        module, call = "pathlib", f"Path({str(value)!r})"
    elif isinstance(value, re.Pattern):
        module, call = "re", repr(value).removeprefix("re.")
    elif type(value).__module__ == "_thread":
        module, call = "threading", "RLock()"
    elif isinstance(value, torch.Generator):
        module, call = "torch", f"Generator({value.device.type!r})"
    elif type(value).__name__ == "BlockMask" and hasattr(value, "seq_lengths"):
        given = lifter.arguments([value.mask_mod, *value.shape, value.kv_indices.device.type], {})
        module, call = type(value).__module__, f"create_block_mask({given})"
    elif literals.is_array(value):
        text = literals.plain(value, lifter.tensors)
        return lifter.named(value, hint, text)
    elif type(value).__module__ == "numpy" and getattr(value, "size", math.inf) <= MOST_ITEMS:
        module, call = "numpy", f"array({lifter.write(value.tolist())}, {str(value.dtype)!r})[()]"
    else:
        return None
    text = f"{lifter.imported(module)}.{call}"
    return lifter.named(value, hint, text)
