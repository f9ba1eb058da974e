"""Holds on to the inputs of a call while it runs, so that they can be saved if it goes wrong."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from ..eager import comparing
from ..eager.plain import is_plain

# This bounds what the program pays, in time and in memory, on every call.
_MOST_BYTES = 64 << 20


def _versions(inputs: Any) -> list[int]:
    return [x._version if torch.is_tensor(x) and not x.is_inference() else 0 for x in inputs]


def _storage(value: Any) -> int | None:
    return value.untyped_storage()._cdata if is_plain(value) else None


class Keeper:
    """For one graph. The inputs that a call overwrites are copied, and the rest only held."""

    def __init__(self) -> None:
        self.overwritten: set[int] = set()
        # A backward graph frees its inputs as it goes, so holding them takes memory too.
        self.frees_inputs = False

    def note_overwritten(self, positions: Iterable[int], inputs: Any) -> None:
        """Inputs that share memory with those are copied with them."""
        with contextlib.suppress(Exception), torch._C.DisableTorchFunction():
            storages = {_storage(inputs[at]) for at in positions} - {None}
            self.overwritten |= {at for at, x in enumerate(inputs) if _storage(x) in storages}

    @contextlib.contextmanager
    def learning(self, inputs: Any) -> Iterator[None]:
        """Finds out which inputs the call within overwrites."""
        inputs, before = list(inputs), None
        with contextlib.suppress(Exception), torch._C.DisableTorchFunction():
            before = _versions(inputs)
        yield
        with contextlib.suppress(Exception), torch._C.DisableTorchFunction():
            pairs = enumerate(zip(before or (), _versions(inputs)))
            self.note_overwritten([at for at, (old, new) in pairs if old != new], inputs)

    def keep(self, inputs: Any) -> list[Any] | None:
        """The inputs as they are now, or nothing if that would cost too much."""
        kept = list(inputs)
        if not (self.overwritten or self.frees_inputs):
            return kept
        with (
            contextlib.suppress(Exception),
            _disable_current_modes(),
            torch._C.DisableTorchFunction(),
        ):
            copied = sorted(self.overwritten)
            costly = kept if self.frees_inputs else [kept[at] for at in copied]
            if sum(x.untyped_storage().nbytes() for x in costly if is_plain(x)) > _MOST_BYTES:
                return None
            for at, copy in zip(copied, comparing.copies(kept[at] for at in copied)):
                kept[at] = copy
            return kept
        return None
