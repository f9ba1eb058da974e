"""Work that is done once, in the parent, so that no trial has to repeat it."""

import contextlib
import functools
import importlib
import os
import pkgutil
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import Any

import torch

from ..base import channel, private
from ..base.patching import around
from ..source import confined
from . import background

OLDEST_TORCH = (2, 5)

# No release has them all.
_NEEDED_ON_A_GPU = (
    "sympy.physics.units",
    "sympy.tensor.tensor",
    "torch._dynamo.backends.cudagraphs",
    "torch._dynamo.backends.distributed",
    "torch._dynamo.repro.after_dynamo",
    "torch._inductor.choices",
    "torch._inductor.codegen.cuda_combined_scheduling",
    "torch._inductor.codegen.memory_planning",
    "torch._inductor.compiler_bisector",
    "torch._inductor.cudagraph_trees",
    "torch._inductor.fx_passes.fuse_attention",
    "torch._inductor.fx_passes.mkldnn_fusion",
    "torch._inductor.fx_passes.pad_mm",
    "torch._inductor.fx_passes.quantization",
    "torch._inductor.runtime.triton_heuristics",
    "torch.distributed.tensor.experimental",
    "torch.fx.experimental.validator",
    "triton.compiler.code_generator",
    "triton.experimental.gluon.nvidia.hopper",
)


class _WarmedUpError(BaseException):
    """Leaves a warm-up compile before it builds or runs anything."""


def load(imports: list[str]) -> dict[str, Any]:
    """Imports the compiler and the user's modules. Returns the versions in use."""
    if tuple(int(part) for part in torch.__version__.split(".")[:2]) < OLDEST_TORCH:
        raise channel.UnsupportedError(f"torch {torch.__version__} is older than 2.5")
    from ..hooks import (
        blame,  # noqa: F401
        builds,  # noqa: F401
        kernels,  # noqa: F401
        phases,  # noqa: F401
    )
    from . import jobs  # noqa: F401

    for warning in private.warnings():
        channel.send(warning=warning)
    confined.share_headers()
    for module in (builds, kernels, phases, blame):
        module.install()
    # Dynamo times each frame's guards for its logs, and sweeps the processor's caches to do so.
    around(torch._dynamo.guards, "profile_guard_manager")(lambda *_, **__: 0.0)
    # For those logs it also tokenizes each file that it traces, only to name the function.
    around(torch._dynamo.symbolic_convert, "get_funcname")(lambda *_: None)
    # Once Inductor has settled on its cache, temporary files go where they are cleared away.
    importlib.import_module("torch._inductor.runtime.runtime_utils").cache_dir()
    os.environ["TMPDIR"] = tempfile.tempdir = str(channel.scratch("tmp"))
    for name in imports:
        try:
            importlib.import_module(name)
        except Exception as error:
            raise channel.BadUsageError(f"--import {name}: {error!r}") from error
    return {
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "cuda": torch.version.cuda or "",
        "gpus": torch.cuda.device_count(),
        **_gpu_facts(),
        "prefix": sys.prefix,
        "platform": platform.platform(),
    }


def _gpu_facts() -> dict[str, Any]:
    """Asks the driver's tool, since asking torch would create a CUDA context."""
    if not torch.cuda.device_count() or not shutil.which("nvidia-smi"):
        return {}
    query = ["nvidia-smi", "--query-gpu=name,memory.free", "--format=csv,noheader,nounits"]
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        cards = [card.strip() for card in visible.split(",")][: torch.cuda.device_count()]
        query.append("--id=" + ",".join(cards))
    output = subprocess.run(query, capture_output=True, text=True).stdout
    rows = [line.rpartition(", ") for line in output.splitlines()]
    free = [int(row[2]) << 20 for row in rows if row[2].isdigit()]
    return {"gpu": rows[0][0], "gpu_memory": min(free)} if free else {}


def perform(steps: list[str]) -> None:
    for step in steps:
        _perform(step)


@functools.cache
def _perform(step: str) -> None:
    from ..hooks import builds, contexts
    from ..repro import portable
    from ..source import program
    from . import toolchain

    if step.startswith(("import ", "from ")):
        program.preload(step)
    elif step == "cpu":
        channel.send(toolchain=toolchain.probe())
    elif step == "names":
        checked, missing = private.check(only_imported=False)
        channel.send(ready={"names": {"checked": checked, "missing": missing}})
    elif step == "header":
        builds.header_is_wanted = True
        toolchain.import_build_tools()
        background.start(toolchain.precompile_header, niceness=1)
    elif step == "guard":
        background.start(portable.guard_memory, niceness=19)
    elif step == "no kernels":
        background.stop()
    elif step == "cuda":
        contexts.take_turns()
        _import_for_gpu()
    elif step == "aten":
        _compile_until_built(lambda x: portable.compile_aten(_sample, [x]))
    elif step == "torch":
        _compile_until_built(torch.compile(_sample, fullgraph=True))
        _compile_until_built(torch.compile(_Sample(), backend=_run_nothing, fullgraph=True))
        torch._dynamo.reset()
        with contextlib.suppress(ImportError):  # The first symbolic size would import it.
            importlib.import_module("sympy.tensor.tensor")


def _sample(x: torch.Tensor) -> tuple[torch.Tensor]:
    return ((x @ x).exp().sum(1),)


class _Sample(torch.nn.Module):
    """Dynamo imports much only when it first meets a module, or a function of torch's."""

    def __init__(self) -> None:
        super().__init__()
        self.act = torch.nn.GELU()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.tanh(self.act(x))[1:]


def _run_nothing(*_: object) -> Callable[..., object]:
    return lambda *inputs: inputs[:1]


def _compile_until_built(compile_sample: Any) -> None:
    """Fills the lazy imports and pattern tables that the first compile pays for."""
    from ..hooks import phases
    from . import toolchain

    last = "build" if toolchain.probed() else "scheduling"

    def leave(phase: str) -> None:
        if phase == last:
            raise _WarmedUpError

    phases.listen(leave)
    # A warm-up only saves time. If it fails, trials meet the same fault and report it.
    with contextlib.suppress(_WarmedUpError, Exception), torch.no_grad():
        compile_sample(torch.empty(8, 8))


def _import_for_gpu() -> None:
    """A warm-up compile would create a CUDA context, so this only makes the imports of one."""
    patterns = "torch._inductor.fx_passes.serialized_patterns"
    for name in _NEEDED_ON_A_GPU:
        with contextlib.suppress(ImportError, AttributeError):
            importlib.import_module(name)
    with contextlib.suppress(ImportError, AttributeError):
        for found in pkgutil.iter_modules(importlib.import_module(patterns).__path__):
            importlib.import_module(f"{patterns}.{found.name}")
        importlib.import_module("torch._inductor.codegen.common").init_backend_registration()
        importlib.import_module("torch._inductor.codecache").torch_key()
        importlib.import_module("triton.runtime.cache").triton_key()
