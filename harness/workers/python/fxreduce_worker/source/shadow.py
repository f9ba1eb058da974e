"""Lets a confined program believe that it changes the user's files, where it has no view of them.

The kernel is what protects those files. This only sends Python's own writes to private copies, so
that a program which keeps logs or checkpoints still gets as far as its bug.
"""

import builtins
import errno
import importlib.machinery
import io
import os
import shutil
import tokenize
from collections.abc import Callable
from typing import Any

from ..base.patching import after_import, around

Fn = Callable[..., Any]

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT


def _identity(path: Any, stat: Fn = os.stat) -> tuple[int, int]:
    """`stat` is bound before the shadow replaces it."""
    status = stat(path)
    return status.st_dev, status.st_ino


class Shadow:
    def __init__(self, folder: str, writable: list[str]) -> None:
        self._folder = folder
        self._writable = tuple(os.path.join(place, "") for place in [*writable, "/proc"])
        self._changed: set[str] = set()  # Paths that, with all under them, are now the copies.
        self._stand_ins: dict[tuple[int, int], str] = {}

    def _outside(self, path: Any, options: dict[str, Any]) -> str | None:
        """The full name of a file that may not really be written."""
        relative_to = any(key.endswith("dir_fd") and fd is not None for key, fd in options.items())
        if relative_to or not isinstance(path, str | bytes | os.PathLike):
            return None
        full = os.path.abspath(os.fsdecode(path))
        is_device = full.startswith("/dev/") and not full.startswith("/dev/shm/")
        return None if is_device or os.path.join(full, "").startswith(self._writable) else full

    def _is_changed(self, full: str) -> bool:
        while full not in self._changed and full != os.sep:
            full = os.path.dirname(full)
        return full in self._changed

    def _replace(self, files: dict[str, str]) -> None:
        """From now on each of these source files is read, and imported, from its stand-in."""
        self._stand_ins = {_identity(path): stand_in for path, stand_in in files.items()}
        if not files:
            return
        tokenize._builtin_open = builtins.open  # type: ignore[attr-defined]

        @around(importlib.machinery.SourceFileLoader, "get_code")
        def _get_code(original: Fn, loader: Any, name: str) -> Any:
            if stand_in := self._stand_in(loader.path):
                return loader.source_to_code(loader.get_data(stand_in), loader.path)
            return original(loader, name)

    def _stand_in(self, path: Any) -> str | None:
        is_source = isinstance(path, str | os.PathLike) and str(path).endswith(".py")
        if not (is_source and self._stand_ins):
            return None
        try:
            return self._stand_ins.get(_identity(path))
        except OSError:
            return None

    def to_read(self, path: Any, options: dict[str, Any]) -> Any:
        if stand_in := self._stand_in(path):
            return stand_in
        full = self._outside(path, options) if self._changed else None
        return self._folder + full if full and self._is_changed(full) else path

    def to_write(self, path: Any, options: dict[str, Any], keep: bool = False) -> Any:
        """With `keep`, the copy starts with the file's content."""
        full = self._outside(path, options)
        if full is None:
            return path
        copy = self._folder + full
        if not self._is_changed(full):
            if not os.path.isdir(os.path.dirname(full)):
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            if keep and os.path.isfile(full):
                shutil.copyfile(full, copy)
            elif keep and os.path.isdir(full):
                shutil.copytree(full, copy, symlinks=True, dirs_exist_ok=True)
            self._changed.add(full)
        return copy

    def _remove(self, original: Fn, path: Any, *rest: Any, **options: Any) -> Any:
        full = self._outside(path, options)
        if full is None or self._is_changed(full) or not os.path.lexists(full):
            return original(self.to_read(path, options), *rest, **options)
        self._changed.add(full)
        return shutil.rmtree(self._folder + full, ignore_errors=True)

    def _make_folder(self, original: Fn, path: Any, *rest: Any, **options: Any) -> Any:
        if self._outside(path, options) and os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path)
        return original(self.to_write(path, options), *rest, **options)

    def _list(self, original: Fn, path: Any = ".") -> Any:
        names = original(self.to_read(path, {}))
        full = self._outside(path, {}) if self._changed else None
        if full is None or isinstance(path, bytes):
            return names
        touched = {os.path.basename(p) for p in self._changed if os.path.dirname(p) == full}
        there = {name for name in touched if os.path.lexists(os.path.join(full, name))}
        return [name for name in names if name not in touched] + sorted(there)

    def install(self, stand_ins: dict[str, str]) -> None:
        def open_file(original: Fn, file: Any, mode: str = "r", *rest: Any, **options: Any) -> Any:
            if set(mode) & set("wax+"):
                return original(self.to_write(file, {}, "w" not in mode), mode, *rest, **options)
            return original(self.to_read(file, {}), mode, *rest, **options)

        def open_raw(original: Fn, path: Any, flags: int, *rest: Any, **options: Any) -> Any:
            # With O_TMPFILE the path is a folder, and tempfile has another way if that is refused.
            if flags & _WRITING and not flags & os.O_DIRECTORY:
                path = self.to_write(path, options, keep=not flags & os.O_TRUNC)
            return original(self.to_read(path, options), flags, *rest, **options)

        def look(original: Fn, path: Any = ".", *rest: Any, **options: Any) -> Any:
            return original(self.to_read(path, options), *rest, **options)

        def move(original: Fn, src: Any, dst: Any, **options: Any) -> Any:
            moved = self.to_write(src, options, keep=True)
            return original(moved, self.to_write(dst, options), **options)

        def alter(original: Fn, path: Any, *rest: Any, **options: Any) -> Any:
            copy = self.to_write(path, options, keep=True)
            # The kernel's filter reports success for these calls, even on a file that is missing.
            os.stat(copy, dir_fd=options.get("dir_fd"))
            return original(copy, *rest, **options)

        def save(original: Fn, obj: Any, f: Any, *rest: Any, **options: Any) -> Any:
            return original(obj, self.to_write(f, {}), *rest, **options)

        hooks: list[tuple[Any, str, Fn]] = [
            (builtins, "open", open_file),
            (io, "open", open_file),
            (os, "open", open_raw),
            (os, "stat lstat access scandir", look),
            (os, "listdir", self._list),
            (os, "mkdir", self._make_folder),
            (os, "remove unlink rmdir", self._remove),
            (shutil, "rmtree", self._remove),
            (os, "rename replace", move),
            (os, "chmod utime truncate", alter),
        ]
        for owner, names, hook in hooks:
            for name in names.split():
                around(owner, name)(hook)
        after_import("torch", lambda torch: around(torch, "save")(save))
        self._replace(stand_ins)
