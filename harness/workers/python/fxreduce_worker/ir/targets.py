"""Turns the IR's names into torch's objects, and refuses any that are not tensor functions."""

import builtins
import functools
import importlib
import math
import operator
from typing import Any

import torch

from ..base.channel import UnsupportedError

_ROOTS = {"torch": torch, "operator": operator, "math": math, "builtins": builtins}

# Parts of torch that register operators only when they are imported.
_REGISTRARS = (
    "torch._inductor.inductor_prims",
    "torch._higher_order_ops.auto_functionalize",
    "torch._higher_order_ops.wrap",
    "torch._higher_order_ops.map",
    "torch._higher_order_ops.effects",
    "torch._higher_order_ops.triton_kernel_wrap",
    "torch.distributed._functional_collectives",
    "torch.ao.quantization.fx._decomposed",
)

_OPERATOR_TYPES = (
    torch._ops.OpOverload,
    torch._ops.OpOverloadPacket,
    torch._ops.HigherOrderOperator,
)

# What Dynamo leaves of `with torch.autocast(...)` and its kin.
_MODE_CHANGES = (
    "_set_grad_enabled",
    "_set_deterministic_algorithms",
    "_enter_autocast",
    "_exit_autocast",
    "_backend_from_string",
    "_sdpa_kernel",
)

_NATIVE_MODULES = ("_VariableFunctions", "_nn", "_linalg", "_fft", "_special")


class _Trust:
    given = False


def trust() -> None:
    """From now on this process may call any function of torch."""
    _Trust.given = True


def _look_up(name: str) -> Any:
    root, *path = name.split(".")
    return functools.reduce(lambda owner, part: getattr(owner, part, None), path, _ROOTS[root])


@functools.cache
def _tensor_functions() -> set[int]:
    listed = [f for group in torch.overrides.get_overridable_functions().values() for f in group]
    for module in (getattr(torch._C, name) for name in _NATIVE_MODULES):
        listed += [getattr(module, name) for name in dir(module) if not name.startswith("__")]
    return set(map(id, listed))


def _is_tensor_function(name: str, function: Any) -> bool:
    leaf = name.rpartition(".")[2]
    return (
        id(function) in _tensor_functions()
        or leaf.startswith(("sym_", "_sym_", "_check"))
        or leaf in (*_MODE_CHANGES, "_assert")
        or name.startswith("torch.nn.functional.")
        and getattr(function, "__module__", "") in ("torch.nn.functional", "torch._jit_internal")
    )


def _operator(name: str) -> Any:
    for registrar in _REGISTRARS:
        if _look_up(name) is None:
            try:
                importlib.import_module(registrar)
            except ImportError:
                continue
    found = _look_up(name)
    if not isinstance(found, _OPERATOR_TYPES):
        raise UnsupportedError(f"torch {torch.__version__} has no operator {name}")
    return found


@functools.cache
def function(name: str) -> Any:
    if name.startswith("torch.ops."):
        return _operator(name)
    found = _look_up(name)
    allowed = _Trust.given or not name.startswith("torch.") or _is_tensor_function(name, found)
    if not callable(found) or not allowed:
        raise UnsupportedError(f"{name} is not a tensor function of torch {torch.__version__}")
    return found


def method(name: str) -> str:
    if not hasattr(torch.Tensor, name) and not hasattr(torch.SymFloat, name):
        raise UnsupportedError(f"tensors of torch {torch.__version__} have no method {name}")
    return name


def constant(name: str) -> Any:
    if name == "Ellipsis":
        return ...
    found = _operator(name) if name.startswith("torch.ops.") else _look_up(name)
    if found is None:
        raise UnsupportedError(f"torch {torch.__version__} has no {name}")
    return found
