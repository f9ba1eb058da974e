"""Prepares a confined process to run a user's program. It imports no torch."""

import ctypes
import errno
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..base.patching import after_import, around
from . import locks
from .shadow import Shadow

Fn = Callable[..., Any]

_KERNEL_CACHES = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")
_CLONE_NEWNS = 0x20000
_CAPABILITY_VERSION = 0x20080522


def share_headers() -> None:
    """Inductor keeps its precompiled headers under the temporary folder, which is another here."""
    if headers := os.environ.get("FXREDUCE_HEADERS"):
        places = {"_HEADER_DIR": headers, "_HEADER_LOCK_DIR": os.path.join(headers, "locks")}
        after_import("torch._inductor.codecache", lambda cache: vars(cache).update(places))


def _enter_view(command: list[str], folder: str) -> None:
    """Gives this fork a copy-on-write view of its own, and then gives up the right to mount."""
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.unshare(_CLONE_NEWNS) != 0:
        raise OSError(ctypes.get_errno(), "no mount namespace can be made")
    words = [*command, os.path.join(folder, "layers"), os.environ["FXREDUCE_FOLDER"]]
    os.environ["FXREDUCE_COVERED"] = subprocess.check_output(words, text=True)
    os.chdir(os.getcwd())
    libc.capset((ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)())


def _lies_in(path: str, variable: str) -> bool:
    places = json.loads(os.environ.get(variable, "[]"))
    return any(Path(os.path.realpath(path)).is_relative_to(os.path.realpath(p)) for p in places)


def _rename_by_copying(original: Fn, src: Any, dst: Any, **options: Any) -> None:
    """A view moves no folder that was there before, and Landlock 1 nothing between folders."""
    try:
        original(src, dst, **options)
    except OSError as error:
        if error.errno != errno.EXDEV or options:
            raise
        src, beside = os.fsdecode(src), f"{os.fsdecode(dst)}.{os.getpid()}"
        is_folder = os.path.isdir(src)
        if is_folder:
            shutil.copytree(src, beside, symlinks=True)
        else:
            shutil.copy2(src, beside, follow_symlinks=False)
        original(beside, dst)
        (shutil.rmtree if is_folder else os.remove)(src)


def _keep_caches_apart(folder: str) -> None:
    @around(type(os.environ), "__setitem__")
    def _keep_kernels(original: Fn, environ: Any, name: str, value: str) -> None:
        """Anywhere else, each run would build its kernels anew, if it could at all."""
        if name not in _KERNEL_CACHES or _lies_in(value, "FXREDUCE_WRITABLE"):
            original(environ, name, value)

    def private_cache(module: str, cache: str) -> None:
        """Some bugs need a hit in a graph cache, but none may come from another candidate."""
        place = staticmethod(lambda: os.path.join(folder, cache))
        after_import(module, lambda loaded: setattr(getattr(loaded, cache), "_get_tmp_dir", place))

    private_cache("torch._inductor.codecache", "FxGraphCache")
    private_cache("torch._functorch._aot_autograd.autograd_cache", "AOTAutogradCache")


def _load_data_here(torch: Any) -> None:
    # A loader's workers hand their tensors over through a socket in the file system.
    @around(torch.utils.data.DataLoader, "_get_iterator")
    def _load_here(_original: Fn, loader: Any) -> Any:
        vars(loader).update(num_workers=0, timeout=0)
        return torch.utils.data.dataloader._SingleProcessDataLoaderIter(loader)


def _patch_in_view(file: str, copy: str) -> bool:
    """Returns whether that could be done. Child processes then see the patch too."""
    # There the view lets writes through, and a patch must never reach the user's file.
    if _lies_in(file, "FXREDUCE_WRITABLE") or not _lies_in(file, "FXREDUCE_COVERED"):
        return False
    try:
        shutil.copyfile(copy, file)
    except OSError:
        return False
    return True


def prepare(folder: str, patched: dict[str, str]) -> None:
    """`folder` is this run's own. `patched` gives files, and the copies that stand for them."""
    if view := os.environ.pop("FXREDUCE_VIEW", None):
        _enter_view(json.loads(view), folder)
    os.environ["TMPDIR"] = tempfile.tempdir = os.path.join(folder, "tmp")
    os.makedirs(tempfile.tempdir, exist_ok=True)
    locks.install_if_needed()
    for name in ("rename", "replace"):
        around(os, name)(_rename_by_copying)
    is_covered = _lies_in(os.environ.get("FXREDUCE_FOLDER") or os.getcwd(), "FXREDUCE_COVERED")
    if not is_covered or not all(_patch_in_view(*pair) for pair in patched.items()):
        variables = ("FXREDUCE_WRITABLE", "FXREDUCE_COVERED")
        writable = [p for name in variables for p in json.loads(os.environ.get(name, "[]"))]
        Shadow(os.path.join(folder, "files"), writable).install(patched)
    _keep_caches_apart(folder)
    after_import("torch", _load_data_here)
    sys.dont_write_bytecode = True
