"""Locks for `multiprocessing` where /dev/shm cannot be written, as under Landlock alone.

Landlock cannot allow new files there and still protect the data that a user has staged there.
"""

import _multiprocessing
import ctypes
import mmap
import os
import tempfile
from typing import Any

_SEMAPHORE_BYTES = 64
_Native: Any = _multiprocessing.SemLock


class _LockInFile(_Native):
    """An unnamed semaphore in a mapped file, which another process finds by that file's path."""

    def __new__(cls, kind: int, value: int, most: int, _name: str, _unlink: bool) -> Any:
        descriptor, path = tempfile.mkstemp()
        os.ftruncate(descriptor, _SEMAPHORE_BYTES)
        os.close(descriptor)
        lock = cls._rebuild(path, kind, most, None)
        ctypes.CDLL(None).sem_init(ctypes.byref(lock.start), 1, value)
        return lock

    @classmethod
    def _rebuild(cls, path: str, kind: int, most: int, _name: None) -> Any:
        with open(path, "r+b") as file:
            start = ctypes.c_char.from_buffer(mmap.mmap(file.fileno(), _SEMAPHORE_BYTES))
        lock = super()._rebuild(ctypes.addressof(start), kind, most, None)
        lock.start, lock.path = start, path
        return lock

    @property
    def handle(self) -> str:
        return str(self.path)


def install_if_needed() -> None:
    try:
        _Native(1, 1, 1, f"/fxreduce-{os.getpid()}", True)
    except OSError:
        vars(_multiprocessing)["SemLock"] = _LockInFile
