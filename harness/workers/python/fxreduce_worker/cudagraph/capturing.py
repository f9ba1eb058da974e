"""Collects the memory that a graph made by hand touches while it is captured."""

import bisect
import dataclasses
import enum
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef

Span = tuple[int, int]


class Role(enum.IntFlag):
    """What an operator does with a tensor, as in watch_captures.hpp."""

    READ = 1
    WRITE = 2
    ALIAS = 4
    OUTPUT = 8


def storage_behind(reference: StorageWeakRef) -> torch.UntypedStorage | None:
    return torch.UntypedStorage._new_with_weak_ptr(reference.cdata)


def span_of(tensor: torch.Tensor) -> Span:
    elements = 1 + sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride()))
    return tensor.data_ptr(), tensor.data_ptr() + elements * tensor.element_size()


def merged(spans: list[Span]) -> list[Span]:
    out: list[Span] = []
    for begin, end in sorted(spans):
        if out and begin <= out[-1][1]:
            out[-1] = (out[-1][0], max(out[-1][1], end))
        else:
            out.append((begin, end))
    return out


@dataclasses.dataclass
class Touched:
    """One storage in one capture."""

    storage: StorageWeakRef
    address: int
    # A storage that only borrows an address, as from DLPack, can go while the memory stays.
    owns_memory: bool
    place: str
    uses: dict[tuple[Role, Span], None] = dataclasses.field(default_factory=dict)

    @classmethod
    def first(cls, reference: StorageWeakRef, place: str) -> "Touched":
        storage = storage_behind(reference)
        assert storage is not None
        return cls(reference, storage.data_ptr(), storage.resizable(), place)

    def is_operand(self) -> bool:
        return any(role != Role.OUTPUT for role, _ in self.uses)


class Pools:
    """Which of the allocator's pools each address is in, at this moment."""

    def __init__(self) -> None:
        self._segments = sorted(
            (segment["address"], segment["total_size"], tuple(segment["segment_pool_id"]))
            for segment in torch.cuda.memory_snapshot()
        )

    def at(self, address: int) -> tuple[Any, ...] | None:
        index = bisect.bisect_right(self._segments, address, key=lambda segment: segment[0]) - 1
        if index < 0:
            return None
        begin, size, pool = self._segments[index]
        return pool if address < begin + size else None
