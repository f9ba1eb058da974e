"""Follows CUDA graphs for a while in a process that goes on afterwards, for `fxreduce.check()`."""

import contextlib
import ctypes
import functools
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import torch
from torch._dynamo.backends import cudagraphs
from torch._inductor import cudagraph_trees

from ..base import channel, native, patching
from . import graphed, hand_made

_libraries: list[ctypes.CDLL] = []
# What is left of a block may still be called, by a finaliser or by a kernel in flight.
_followers: list[object] = []
_checking = False


def prepare(scratch: str) -> None:
    """Raises RuntimeError if a block cannot be checked now."""
    if _checking or "FXREDUCE_CHECK" in os.environ:
        raise RuntimeError("this code is being checked already")
    try:
        with mock.patch.dict(os.environ, FXREDUCE_SCRATCH=scratch):
            _libraries[:] = _libraries or [ctypes.CDLL(str(native.read_watcher()))]
    except channel.UnsupportedError as error:
        raise RuntimeError(str(error)) from None


@contextlib.contextmanager
def checking(folder: str) -> Iterator[None]:
    global _checking
    (library,) = _libraries

    @functools.cache
    def by_hand() -> hand_made.HandMade:
        _followers.append(follower := hand_made.HandMade(Path(folder), library))
        return follower

    tracer = sys.gettrace()
    # The hooks learn of a graph as it is compiled, and a hit in that cache would hide it.
    with patching.undone_afterwards(), torch._functorch.config.patch(enable_autograd_cache=False):
        torch._dynamo.reset()
        _followers.append(checker := graphed.Checker(Path(folder), library))
        _checking = True
        try:
            checker.watch_dynamo()
            checker.watch_inductor()
            checker.watch_trees(cudagraph_trees)
            checker.watch_backend(cudagraphs)
            hand_made.watch(torch.cuda.CUDAGraph, by_hand)
            yield
        finally:
            _checking = False
            library.stop_watching()
            sys.settrace(tracer)
            torch._dynamo.reset()
