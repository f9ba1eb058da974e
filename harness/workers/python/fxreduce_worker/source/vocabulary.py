"""The words of torch and of Python, which say nothing about whoever has used them."""

import contextlib
import inspect
import pkgutil
import sys
from typing import Any

import torch

from ..ir import settings

_KINDS = """
    torch:Tensor torch:Size torch:dtype torch:device torch:Generator torch:finfo
    torch:UntypedStorage torch.optim:SGD torch.export:ExportedProgram torch.fx:Node
    torch.fx:Graph torch.fx:GraphModule torch.autograd:Function torch.library:Library
    torch.autograd.function:BackwardCFunction torch._library.custom_ops:CustomOpDef
    torch.cuda:CUDAGraph torch.cuda:Stream torch.cuda:Event torch.utils.hooks:RemovableHandle
    builtins:str builtins:bytes builtins:list builtins:set builtins:int builtins:float
    builtins:slice builtins:type builtins:Exception builtins:property types:GeneratorType
    types:CodeType collections:OrderedDict collections:deque collections:Counter io:StringIO
    pathlib:Path re:Pattern re:Match threading:Thread threading:Event threading:Condition
    threading:Semaphore queue:Queue concurrent.futures:Executor concurrent.futures:Future
    contextlib:ExitStack argparse:ArgumentParser logging:Logger unittest:TestCase
"""


def _parameters(function: Any) -> list[str]:
    with contextlib.suppress(TypeError, ValueError):
        return [*inspect.signature(function).parameters]
    return []


def words() -> list[str]:
    """Those that may follow a dot on an object, or be a keyword or a key that torch reads."""
    layers = [kind for kind in vars(torch.nn).values() if isinstance(kind, type)]
    kinds = [*layers, *map(pkgutil.resolve_name, _KINDS.split())]
    kinds += [torch.nn.Module(), getattr(sys.modules.get("numpy"), "ndarray", None)]
    found = {name for kind in kinds for name in dir(kind)}
    for function in (*layers, torch.compile, torch.export.export):
        found.update(_parameters(function))
    for name in settings.CONFIG_MODULES:
        keys = getattr(sys.modules.get(name), "_config", ())
        found.update(word for key in keys for word in key.split("."))
    found |= {"weight", "running_mean", "running_var", "param_groups", "state", "params", "lr"}
    return sorted(found | {"dim", "keepdim", "Tensor", "default", "torch", "aten"})
