"""Takes apart those of torch's objects that do not pickle, or not for a process with no ranks."""

import contextlib
import sys
import types
from typing import Any

import torch

from ..base import origins
from . import parts

Reduced = tuple[Any, ...]

# The attribute of Dynamo's context in which capture keeps the options of torch.compile.
OPTIONS = "_fxreduce_options"


def _is_a(value: Any, module: str, name: str) -> bool:
    """Imports nothing."""
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and issubclass(type(value), kind)


def _is_dynamos(function: Any) -> bool:
    return isinstance(function, types.FunctionType) and function.__globals__.get("__name__") in (
        "torch._dynamo.eval_frame",
        "torch._dynamo.external_utils",
        "fxreduce_worker.source.compilers",
    )


def uncompiled(target: Any) -> Any:
    """The user's function or module, without what torch.compile has put around it."""
    while True:
        if _is_a(target, "torch._dynamo.eval_frame", "OptimizedModule"):
            target = target._modules["_orig_mod"]
        elif _is_dynamos(target) and hasattr(target, "__wrapped__"):
            target = vars(target).get("_torchdynamo_orig_callable", target.__wrapped__)
        elif isinstance(target, types.MethodType) and target.__func__ in (
            torch.nn.Module.__call__,
            torch.nn.Module._call_impl,
        ):
            target = target.__self__
        else:
            return target


def _is_fsdps(value: Any) -> bool:
    function = getattr(value, "func", value)
    return str(getattr(function, "__module__", "")).startswith(
        ("torch.distributed.fsdp", "torch.distributed._composable")
    )


def _unsharded(weight: Any) -> Any:
    if not hasattr(weight, "_local_tensor"):
        return weight

    class Whole:
        def __reduce_ex__(self, _: Any) -> Reduced:
            shard = weight._local_tensor.detach()
            return parts.whole_parameter, (shard, tuple(weight.shape), weight.requires_grad)

    return Whole()


def of_module(module: torch.nn.Module, sharded: set[int]) -> Reduced:
    """FSDP's class and hooks are left out. `sharded` gathers the modules that it manages."""
    if _is_a(module, "torch.nn.parallel", "DistributedDataParallel"):
        options = {"find_unused_parameters": True} if module.find_unused_parameters else {}
        if not getattr(module, "bucket_bytes_cap_default", True):
            options["bucket_cap_mb"] = module.bucket_bytes_cap / (1 << 20)
        return parts.data_parallel, (module.module, options)
    kind, state = type(module), vars(module)
    with contextlib.suppress(Exception):  # A parametrized module refuses.
        state = module.__getstate__()
    if not isinstance(state, dict):
        return module.__reduce_ex__(4)
    if any(_is_fsdps(base) for base in kind.__bases__):
        kind = next(base for base in kind.__bases__ if not _is_fsdps(base))
        sharded.update(map(id, module.modules()))
    state = {
        name: value
        for name, value in state.items()
        if name != "_compiled_call_impl" and not name.startswith("__composable_api")
    }
    if id(module) in sharded:
        state["_parameters"] = {n: _unsharded(x) for n, x in module._parameters.items()}
        for name in ("_forward_hooks", "_forward_pre_hooks"):
            hooks = state[name].items()
            state[name] = type(state[name])(pair for pair in hooks if not _is_fsdps(pair[1]))
    return parts.new, (kind,), state


def has_plain_memory(value: torch.Tensor) -> bool:
    is_special = value.is_quantized or value.is_nested or value.is_meta or value._is_zerotensor()
    is_wrapper = type(value).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    return value.layout == torch.strided and not is_special and not is_wrapper


def of_tensor(value: torch.Tensor, storage: Any, with_grad: bool) -> Reduced:
    flags = {"conj": value.is_conj(), "neg": value.is_neg(), "inference": value.is_inference()}
    flags |= {"requires_grad": value.requires_grad, "leaf": value.is_leaf}
    geometry = value.storage_offset(), tuple(value.shape), value.stride()
    state = dict(vars(value)), value.grad if with_grad and value.is_leaf else None
    made_from = storage, value.dtype, geometry, type(value), flags
    return parts.tensor, made_from, state, None, None, parts.fill_tensor


def name_in_torch(value: Any) -> str:
    """Of an operator, or of a module that holds operators."""
    if isinstance(value, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        return f"ops.{value}"
    if isinstance(value, torch._ops.HigherOrderOperator):
        return f"ops.higher_order.{value.name()}"
    is_namespace = isinstance(value, torch._ops._Ops | torch._ops._OpNamespace)
    return str(value.__name__).removeprefix("torch.") if is_namespace else ""


def users_ops() -> list[Any]:
    """Code may reach these through `torch.ops` alone."""
    bodies = {op: getattr(op._init_fn, "__code__", None) for op in _custom_ops().values()}
    return [op for op, code in bodies.items() if code and origins.is_users_file(code.co_filename)]


def _custom_ops() -> dict[str, Any]:
    return dict(torch._library.custom_ops.OPDEFS)


def as_compiled(value: Any) -> tuple[Any, bool, dict[str, Any]] | None:
    """What torch.compile was given, whether it was torch.compiler.disable instead, and options."""
    if isinstance(value, types.MethodType) or (inner := uncompiled(value)) is value:
        return None
    context, is_disabled = vars(value).get("dynamo_ctx"), vars(value).get("_torchdynamo_disable")
    while context is None and _is_dynamos(value):
        cells = dict(zip(value.__code__.co_freevars, value.__closure__ or ()))
        context = cells["self"].cell_contents if "self" in cells else None
        value = value if context is not None else getattr(value, "__wrapped__", None)
    is_disabled = bool(is_disabled) or type(context).__name__ == "DisableContext"
    return inner, is_disabled, getattr(context, OPTIONS, {})


def of_other(value: Any) -> Reduced | None:
    if isinstance(value, torch.device):
        # Whichever GPU a rank had, it is the first one in a process of its own.
        return torch.device, (value.type, *([] if value.index is None else [0]))
    if isinstance(value, torch._library.custom_ops.CustomOpDef):
        extras = {"fake": value._abstract_fn, "backward": value._backward_fn}
        extras["setup_context"] = value._setup_context_fn
        return parts.custom_op, (value._qualname, value._schema, value._init_fn, extras)
    if _is_a(value, "torch.distributed", "ProcessGroup"):
        return parts.process_group, (value.group_name,)
    if _is_a(value, "triton.runtime.jit", "JITFunction"):
        return sys.modules["triton"].jit, (value.fn,)
    return None
