"""Saves objects for another process, with the source of code that it could not import."""

import linecache
import os
import pkgutil
import types
from pathlib import Path
from typing import Any

import cloudpickle
import torch

from . import _code
from ._executable import Error


def uncompiled(model: Any) -> Any:
    """What was given to torch.compile or torch.compiler.disable, if `model` came from either."""
    if isinstance(model, torch.nn.Module):
        return model._modules.get("_orig_mod", model)
    is_function = isinstance(model, types.FunctionType)
    return vars(model).get("_torchdynamo_orig_callable", model) if is_function else model


def _name_in_torch(value: Any) -> str:
    """Its operators, and its modules that have a class of their own, cannot be pickled."""
    if isinstance(value, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        return f"torch:ops.{value}"
    if isinstance(value, types.ModuleType) and type(value) is not types.ModuleType:
        name = str(value.__name__)
        return "torch:" + name[6:] if name.startswith("torch.ops") else name
    return ""


def save(value: Any, file: Path) -> None:
    cells: dict[str, str] = {}

    def file_of(code: types.CodeType) -> str:
        """A notebook keeps its cells only in memory."""
        name = code.co_filename
        if name not in cells and not os.path.isfile(name) and linecache.getlines(name):
            cell = file.with_name(f"cell_{len(cells) + 1}.py")
            cell.write_text("".join(linecache.getlines(name)), encoding="utf-8")
            cells[name] = str(cell)
        return cells.get(name, os.path.abspath(name) if os.path.isfile(name) else name)

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, obj: Any) -> Any:
            if isinstance(obj, types.CodeType):
                return _code.reduced(obj, file_of(obj))
            if isinstance(obj, types.FunctionType) and uncompiled(obj) is not obj:
                disabled = vars(obj).get("_torchdynamo_disable")
                return torch.compiler.disable if disabled else torch.compile, (uncompiled(obj),)
            if name := _name_in_torch(obj):
                return pkgutil.resolve_name, (name,)
            return super().reducer_override(obj)

    # Through torch.save, tensors keep their strides, devices and shared memory.
    module = types.SimpleNamespace(__name__="cloudpickle", Pickler=Pickler)
    try:
        torch.save(value, file, pickle_module=module, pickle_protocol=4)
    except Exception as error:
        raise Error(
            f"the call cannot be copied to another process: {error}. Put it in a script, and run:"
            " fxreduce minify -o out -- python script.py"
        ) from error
