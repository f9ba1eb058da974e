"""The files of a bundle, within a size limit that all its processes share."""

import fcntl
import hashlib
import os
import threading
import time
from pathlib import Path
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from ..ir import tensors

# Larger tensors leave the last tenth of the limit to code, graphs and small tensors.
_SMALL_BYTES = 64 << 10
_BLOCK = 4096


class Store:
    def __init__(self, folder: Path, limit: int = 0) -> None:
        """`limit` is in bytes, and 0 is none."""
        self.folder = folder
        self.is_closed = False
        self.seconds = 0.0  # Of the processor, that saving tensors has taken.
        self._limit = limit
        self._weights: dict[Any, tuple[int, str | None]] = {}

    def _reserve(self, size: int, share: float) -> bool:
        if self.is_closed:
            raise OSError("recording has stopped")
        if not self._limit:
            return True
        with open(os.open(self.folder / "size", os.O_RDWR | os.O_CREAT, 0o600), "r+b") as count:
            fcntl.lockf(count, fcntl.LOCK_EX)
            used = int(count.read() or 0) + -(size // -_BLOCK) * _BLOCK
            if used <= share * self._limit:
                count.seek(0)
                count.write(b"%20d" % used)
            return used <= share * self._limit

    def _replace(self, name: str, data: bytes | memoryview) -> None:
        path = self.folder / name
        partial = path.with_name(f".{path.name}.{os.getpid()}.{threading.get_native_id()}")
        try:
            partial.write_bytes(data)
            partial.rename(path)
        finally:
            partial.unlink(missing_ok=True)

    def write(self, name: str, data: bytes) -> None:
        """A reader finds the old content or the new."""
        if not (self.folder / name).exists() and not self._reserve(len(data), 1):
            raise OSError("it has reached its size limit, FXREDUCE_RECORD_LIMIT")
        self._replace(name, data)

    def save_bytes(self, data: bytes) -> str:
        name = f"tensors/{hashlib.sha1(data).hexdigest()}"
        if not (self.folder / name).exists():
            self.write(name, data)
        return name

    def save_tensor(self, value: torch.Tensor) -> str | None:
        """The name of its storage's file, or nothing if there is no room for it."""
        storage = value.untyped_storage()
        key, version = StorageWeakRef(storage), 0 if value.is_inference() else value._version
        if key in self._weights and self._weights[key][0] == version:
            return self._weights[key][1]
        started = time.process_time()
        name = self._save_storage(storage)
        self.seconds += time.process_time() - started
        if isinstance(value, torch.nn.Parameter):
            self._weights[key] = version, name
        return name

    def _save_storage(self, storage: Any) -> str | None:
        size = storage.nbytes()
        share = 0.95 if size <= _SMALL_BYTES else 0.9
        if self._limit and not self._reserve(0, share - size / self._limit):
            return None
        on_cpu = storage.cpu()
        data = tensors.raw_bytes(on_cpu)
        name = f"tensors/{hashlib.sha1(data).hexdigest()}"
        if not (self.folder / name).exists():
            if not self._reserve(size, share):
                return None
            self._replace(name, data)
        return name

    def forget_weights(self) -> None:
        """Within one call a weight is read once. Between calls it may change unseen."""
        self._weights.clear()


class Rationed:
    """A store for one test, which will most likely pass. It takes only so many bytes of tensors."""

    def __init__(self, store: Store) -> None:
        self._store, self._left = store, 64 << 20
        self.save_bytes = store.save_bytes

    def save_tensor(self, value: torch.Tensor) -> str | None:
        if (size := value.untyped_storage().nbytes()) > self._left:
            return None
        self._left -= size
        return self._store.save_tensor(value)
