"""Finds the C++ compiler and vector ISA that Inductor will use, with few probes."""

import contextlib
import os
import subprocess
from collections.abc import Callable
from typing import Any

import torch
from torch._inductor import codecache, config, cpp_builder, cpu_vec_isa

from ..hooks import builds, trivial
from .channel import UnsupportedError

_found: dict[str, Any] = {}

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
    # Inductor test-builds a slow header for every ISA. Only the one that it picks matters.
    if config.cpp.vec_isa_ok is None:
        config.cpp.vec_isa_ok = True
        isa = cpu_vec_isa.pick_vec_isa()
        if hasattr(codecache, "_precompile_header"):
            meanwhile(_precompile_header, niceness=5)
        if isa and not isa.check_build(_LIGHT_PROBE.format(isa.nelements())):
            _forget_probes()
    isa = cpu_vec_isa.pick_vec_isa()
    if not isa:
        check_builds()
    _found.update(
        compiler=compiler,
        compiler_version=version.partition("\n")[0],
        isa=str(isa) if isa else "",
        cpu_capability=torch.backends.cpu.get_cpu_capability(),
        best_isa_works=config.cpp.vec_isa_ok is True,
    )
    return _found


def check_builds() -> None:
    """Raises UnsupportedError unless the compiler can build a kernel that does nothing."""
    if cause := trivial.why_nothing_builds():
        raise UnsupportedError(cause)
    isa = cpu_vec_isa.pick_vec_isa()
    if isa and not isa.check_build(cpu_vec_isa.VecISA._avx_code):
        raise UnsupportedError(
            f"the C++ compiler cannot build {isa} kernels: set ATEN_CPU_CAPABILITY=default"
        )


def _forget_probes() -> None:
    config.cpp.vec_isa_ok = None
    cpu_vec_isa.valid_vec_isa_list.cache_clear()
    for isa in cpu_vec_isa.supported_vec_isa_list:
        for kind in type(isa).__mro__:
            with contextlib.suppress(AttributeError):
                vars(kind).get("__bool__").cache_clear()  # type: ignore[union-attr]


def _precompile_header() -> None:
    """The header takes seconds to build, and the first trial needs it only at its very end."""
    builds.announce_header()
    codecache.CppPythonBindingsCodeCache.load_pybinding_async(["int64_t"], trivial.EMPTY_KERNEL)


def meanwhile(build: Callable[[], object], niceness: int) -> None:
    """Fills a cache from a process that nothing waits for."""
    if os.fork() != 0:
        return
    try:
        os.nice(niceness)
        os.close(1)
        build()
    finally:
        os._exit(0)
