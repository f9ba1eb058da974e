"""Finds the C++ compiler and vector ISA that Inductor will use, with few probes."""

import importlib
import os
import subprocess
from collections.abc import Callable
from typing import Any

import torch
from torch._inductor import codecache, config, cpp_builder, cpu_vec_isa

from ..base.channel import UnsupportedError
from ..base.patching import around
from ..hooks import trivial
from ..hooks.isa import trust_every_isa

_found: dict[str, Any] = {}
_check_build = cpu_vec_isa.VecISA.check_build

# Inductor's own probe asks the same of the flags and of libtorch, but through a slow header.
_LIGHT_PROBE = 'extern "C" void Sleef_expf{0}_u10();\nvoid probe() {{ Sleef_expf{0}_u10(); }}\n'


def probed() -> bool:
    return bool(_found)


def probe() -> dict[str, Any]:
    try:
        compiler = cpp_builder.get_cpp_compiler()
        version = subprocess.check_output([compiler, "--version"], text=True)
    except Exception as error:
        raise UnsupportedError(
            f"Inductor found no working C++ compiler: install g++, or set CXX ({error})"
        ) from error
    import_build_tools()
    # Inductor test-builds a slow header for each ISA, and code for each extension of those.
    unknown = config.cpp.vec_isa_ok is None
    trusted = unknown and _holds_in_a_child(lambda: _builds(trust_every_isa()))
    if trusted:
        trust_every_isa()
    elif unknown and _holds_in_a_child(lambda: _builds(set())):
        config.cpp.vec_isa_ok = True
    isa = cpu_vec_isa.pick_vec_isa()
    if not isa:
        check_builds()
    _found.update(
        compiler=compiler,
        compiler_version=version.partition("\n")[0],
        isa=str(isa) if isa else "",
        cpu_capability=torch.backends.cpu.get_cpu_capability(),
        best_isa_works=config.cpp.vec_isa_ok is True,
        every_isa_works=trusted,
    )
    return _found


def check_builds() -> None:
    """Raises UnsupportedError unless the compiler can build a kernel that does nothing."""
    if cause := trivial.why_nothing_builds():
        raise UnsupportedError(cause)
    isa = cpu_vec_isa.pick_vec_isa()
    if isa and not _check_build(isa, cpu_vec_isa.VecISA._avx_code):
        raise UnsupportedError(
            f"the C++ compiler cannot build {isa} kernels: set ATEN_CPU_CAPABILITY=default"
        )


def _holds_in_a_child(test: Callable[[], bool]) -> bool:
    """Inductor remembers what a probe has said, even one that was only taken for granted."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    try:
        os._exit(not test())
    finally:
        os._exit(1)


def _builds(extensions: set[str]) -> bool:
    """Whether the best ISA works. `extensions` is code to build too, and fills as it is chosen."""
    config.cpp.vec_isa_ok = True
    if not (isa := cpu_vec_isa.pick_vec_isa()):
        return True
    code = "\n".join([_LIGHT_PROBE.format(isa.nelements()), *sorted(extensions)])
    return _check_build(cpu_vec_isa.valid_vec_isa_list()[0] if extensions else isa, code)


def import_build_tools() -> None:
    """Inductor leaves this import until it builds, so each child would repeat it."""
    importlib.import_module("torch.utils.cpp_extension")


def precompile_header() -> None:
    """For a process of its own, which takes it that every probe of the ISA will succeed."""
    if not hasattr(codecache, "_precompile_header"):
        return
    trust_every_isa()

    @around(codecache, "_precompile_header")
    def _and_no_kernel(original: Callable[..., str], *args: Any, **options: Any) -> None:
        original(*args, **options)
        os._exit(0)

    codecache.CppPythonBindingsCodeCache.load_pybinding_async(["int64_t"], trivial.EMPTY_KERNEL)
