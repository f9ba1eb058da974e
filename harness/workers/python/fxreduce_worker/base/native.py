"""Builds the C++ parts that must match this torch's ABI, once for each installation."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import torch

from . import channel

_SOURCES = Path(__file__).parents[3] / "libtorch"
_TORCH = Path(torch.__file__).parent


def _cuda_toolkit() -> Path | None:
    nvcc = shutil.which("nvcc")
    places = [os.environ.get("CUDA_HOME"), nvcc and Path(nvcc).parents[1], "/usr/local/cuda"]
    homes = [
        Path(place) / tail for place in places if place for tail in ("", "targets/x86_64-linux")
    ]
    return next((home for home in homes if (home / "include/cuda_runtime.h").exists()), None)


def _cuda_flags() -> list[str]:
    flags = ["-ltorch_cuda", "-lc10_cuda"]
    if home := _cuda_toolkit():
        flags += ["-DFXREDUCE_CUDA_TOOLKIT", f"-isystem{home}/include", f"-L{home}/lib64"]
        flags += [f"-L{home}/lib", f"-Wl,-rpath,{home}/lib64:{home}/lib", "-lcudart"]
    return flags


def _build(source: str, flags: list[str]) -> Path:
    command = [os.environ.get("CXX", "c++"), "-std=c++20", "-w", "-DNDEBUG", str(_SOURCES / source)]
    command += [f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"]
    command += [f"-isystem{_SOURCES}/include", f"-isystem{_TORCH}/include", f"-L{_TORCH}/lib"]
    command += [f"-Wl,-rpath,{_TORCH}/lib,--no-as-needed,--allow-shlib-undefined"]
    command += ["-ltorch_cpu", "-lc10", *flags]
    # The sources' folder is named after all workers, but only these files decide the result.
    recipe = " ".join([*command, torch.__version__]).replace(str(_SOURCES), "")
    content = b"".join(path.read_bytes() for path in sorted(_SOURCES.glob("*.?pp")))
    key = hashlib.sha1(recipe.encode() + content).hexdigest()[:16]
    target = _SOURCES.parents[1] / f"{Path(source).stem}-{torch.__version__}-{key}"
    with open(channel.scratch("locks") / key, "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not target.exists():
            _compile(command, target)
    return target


def _compile(command: list[str], target: Path) -> None:
    partial = target.with_name(f"{target.name}.{os.getpid()}")
    (channel.scratch("partial") / partial.name).write_text(str(partial))
    try:
        done = subprocess.run([*command, f"-o{partial}"], capture_output=True, text=True)
    except OSError as error:
        raise channel.UnsupportedError(
            f"no C++ compiler: install g++, or set CXX ({error})"
        ) from None
    if done.returncode != 0:
        lines = done.stderr.splitlines()
        cause = "\n".join([line for line in lines if "error" in line][:3] or lines[-3:])
        raise channel.UnsupportedError(f"a part that needs libtorch failed to build: {cause}")
    partial.rename(target)


def libtorch_worker(cuda: bool) -> Path:
    # An AOTInductor package links to libtorch, and finds it only if it is loaded already.
    return _build("main.cpp", ["-ltorch", *(_cuda_flags() if cuda else [])])


def read_watcher() -> Path:
    return _build("watch_reads.cpp", ["-O1", "-shared", "-fPIC"])
