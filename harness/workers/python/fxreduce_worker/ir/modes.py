"""Reads and enters the modes of torch that a graph is compiled and run under.

modes.json has a row for each, which harness/graph/modes.hpp describes.
"""

import contextlib
import functools
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from ..base.protocol import Json
from . import decode, encode, settings

_MODES: list[Json] = json.loads(Path(__file__).with_suffix(".json").read_bytes())
_MOST_GROUPS = 64


def _matmul_precision() -> str:
    try:
        return torch.get_float32_matmul_precision()
    except RuntimeError:  # The program used the newer switches, which the older cannot read.
        return "high" if torch.backends.cuda.matmul.fp32_precision == "tf32" else "highest"


def _cudnn_tf32() -> bool:
    try:
        return torch.backends.cudnn.allow_tf32
    except RuntimeError:  # As above.
        return True


def _autocast() -> dict[str, str]:
    return {
        device: str(torch.get_autocast_dtype(device)).removeprefix("torch.")
        for device in ("cpu", "cuda")
        if torch.is_autocast_enabled(device)
    }


_READERS = {"matmul_precision": _matmul_precision, "cudnn_tf32": _cudnn_tf32, "autocast": _autocast}


def _named(name: str) -> Any:
    return _READERS.get(name) or functools.reduce(getattr, name.split(".")[1:], torch)


def _unusual() -> Iterator[tuple[Json, Any]]:
    for mode in _MODES:
        try:
            value = _named(mode["read"])() if "read" in mode else _named(mode["key"])
        except AttributeError:  # It has come with a later torch.
            continue
        usual = mode["usual"] if "usual" in mode else _named(mode["read_usual"])()
        if str(value) != str(usual):
            yield mode, value


def changed(level: str) -> Json:
    """The part of a context that holds the modes which are not as usual now."""
    context: Json = {"switches": {}}
    for mode, value in _unusual():
        if "field" not in mode:
            context["switches"][mode["key"]] = encode.argument(value)
        # Below AOTAutograd, autocast is part of the graph.
        elif level == "torch" or mode.get("form") != "with":
            context[mode["field"]] = value
    return context


def enter(context: Json, stack: contextlib.ExitStack) -> None:
    switches = context.get("switches", {})
    for mode in _MODES:
        key = mode["key"]
        if "field" in mode and context.get(mode["field"], mode["usual"]) != mode["usual"]:
            value = context[mode["field"]]
        elif key in switches:
            value = decode.argument(switches[key])
        else:
            continue
        if mode.get("form") == "with":
            for device, dtype in value.items():
                stack.enter_context(_named(key)(device, getattr(torch, dtype)))
        elif mode.get("form") == "assign":
            owner, _, name = key.rpartition(".")
            setattr(_named(owner), name, value)
        else:
            _named(key)(value)


def _groups() -> list[str]:
    """Torch's fake process group lets one rank run alone. Groups are named in their order."""
    distributed = torch.distributed
    if not (distributed.is_available() and distributed.is_initialized()):
        return []
    world = distributed.distributed_c10d._world
    ranks = {name: [*world.pg_group_ranks[group]] for group, name in world.pg_names.items()}
    rank, size = distributed.get_rank(), distributed.get_world_size()
    lines = [
        "from torch.testing._internal.distributed.fake_pg import FakeStore",
        "torch.distributed.init_process_group("
        f"'fake', rank={rank}, world_size={size}, store=FakeStore())",
    ]
    others = [(rank + 1) % size]
    for number in range(1, min(world.group_count, _MOST_GROUPS)):
        lines.append(f"torch.distributed.new_group({ranks.get(str(number), others)})")
    return lines


def statements(write: Callable[[Any], str | None], config_before: Json) -> list[str]:
    """Python that puts torch in the state that it has now. `write` gives a value's form."""
    lines = []
    if torch.is_inference_mode_enabled():
        # The mode ends when nothing refers to it.
        lines.append("(inference := torch.inference_mode()).__enter__()")
    elif not torch.is_grad_enabled():
        lines.append("torch.set_grad_enabled(False)")
    if (device := torch.get_default_device()).type != "cpu":
        lines.append(f"torch.set_default_device({str(device)!r})")
    lines += _groups()
    for mode, value in _unusual():
        key = mode["key"]
        if mode.get("form") == "with":
            lines += [f"{key}({on!r}, torch.{to}).__enter__()" for on, to in value.items()]
        else:
            assigns = mode.get("form") == "assign"
            lines.append(f"{key} = {write(value)}" if assigns else f"{key}({write(value)})")
    for key, value in settings.changed_config().items():
        # An error that is suppressed cannot be reduced.
        is_wanted = key != "torch._dynamo.config.suppress_errors"
        if is_wanted and config_before.get(key, ()) != value and (text := write(value)):
            module = next(name for name in settings.CONFIG_MODULES if key.startswith(name))
            lines += [f"import {module}"] * (f"import {module}" not in lines)
            lines.append(f"{key} = {text}")
    return lines
