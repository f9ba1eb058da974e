"""What a snapshot's pickle calls to put objects together again. Stored snapshots name these."""

import contextlib
import types
from collections.abc import Callable
from typing import Any

import torch

# How the call that was loaded differs from the real one, as far as that has shown.
differences: list[str] = []
# With this, a placeholder may not be used.
is_strict = False


class Placeholder:
    """Stands for an object that could not be saved, and allows anything that is done with it."""

    def __new__(cls, *_: Any, **__: Any) -> "Placeholder":
        return super().__new__(cls)

    def __setstate__(self, _: Any) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name.startswith("_torchdynamo"):
            raise AttributeError(name)
        return self()

    def __call__(self, *_: Any, **__: Any) -> Any:
        if is_strict:
            raise TypeError("this object could not be copied to another process")
        differences.append("it uses an object that could not be saved")
        return self

    __enter__ = __call__

    def __exit__(self, *_: Any) -> None:
        pass


def ask(method: Callable[..., Any], *args: Any) -> Any:
    return method(*args)


def new(kind: Any) -> Any:
    return kind.__new__(kind)


def cell() -> types.CellType:
    return types.CellType()


def fill_cell(made: types.CellType, contents: tuple[Any, ...]) -> None:
    if contents:
        made.cell_contents = contents[0]


def read_only(mapping: dict[Any, Any]) -> Any:
    return types.MappingProxyType(mapping)


def fill_function(made: Any, state: dict[str, Any]) -> None:
    # A workaround may have put a decorator on it.
    function = vars(made).get("_torchdynamo_orig_callable", made)
    function.__globals__.update(state.pop("globals"))
    for module, members in state.pop("modules"):
        vars(module).update(members)
    vars(function).update(state.pop("attributes"))
    for name, value in state.items():
        setattr(function, name, value)


def fill_class(kind: type, members: dict[str, Any]) -> None:
    for name, member in members.items():
        with contextlib.suppress(AttributeError, TypeError):
            setattr(kind, name, member)


def tensor(storage: Any, dtype: Any, geometry: Any, kind: type, flags: dict[str, bool]) -> Any:
    with torch.inference_mode(flags["inference"]), torch.enable_grad():
        size = storage.nbytes()
        made = torch.empty(0, dtype=dtype, device=storage.device).set_(storage, *geometry)
        if storage.nbytes() > size:  # The host had freed its memory, as FSDP does between uses.
            storage.fill_(0)
        torch._C._set_conj(made, flags["conj"])
        torch._C._set_neg(made, flags["neg"])
        if kind is not torch.Tensor:
            made = torch.Tensor._make_subclass(kind, made)
        made.requires_grad_(flags["requires_grad"])
        return made if flags["leaf"] else made.clone()


def fill_tensor(made: Any, state: tuple[dict[str, Any], Any]) -> None:
    vars(made).update(state[0])
    if state[1] is not None:
        made.grad = state[1]


def whole_parameter(shard: Any, shape: tuple[int, ...], requires_grad: bool) -> Any:
    """The other ranks hold the rest, so this rank's part is repeated."""
    differences.append("some of its weights were on other ranks")
    count = torch.Size(shape).numel()
    flat = shard.flatten() if shard.numel() else shard.new_zeros(1)
    whole = flat.repeat(-(count // -flat.numel()))[:count].view(shape).clone()
    return torch.nn.Parameter(whole, requires_grad)


def data_parallel(module: Any, options: dict[str, Any]) -> Any:
    return torch.nn.parallel.DistributedDataParallel(module, **options)


def process_group(name: str) -> Any:
    groups = torch.distributed.distributed_c10d._world.pg_names
    return next((group for group in groups if groups[group] == name), Placeholder())


def custom_op(name: str, schema: str, body: Callable[..., Any], extras: dict[str, Any]) -> Any:
    known = torch._library.custom_ops.OPDEFS
    if name in known:
        return known[name]
    made = torch._library.custom_ops.CustomOpDef(*name.split("::"), schema, body)
    made.register_kernel(None)(body)
    if extras["fake"]:
        made.register_fake(extras["fake"])
    if extras["backward"]:
        made.register_autograd(extras["backward"], setup_context=extras["setup_context"])
    return made
