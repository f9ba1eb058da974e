"""AN INJECTED FAULT: a custom op that cannot be traced in 30% of processes."""

import functools
import os
import random

import torch


@functools.cache
def _unlucky(_pid: int) -> bool:
    return random.SystemRandom().random() < 0.3


def _run(x: torch.Tensor) -> torch.Tensor:
    return x.clone()


def _trace(x: torch.Tensor) -> torch.Tensor:
    if _unlucky(os.getpid()):
        raise RuntimeError("an injected flaky failure")
    return torch.empty_like(x)


torch.library.custom_op("flaky::op", _run, mutates_args=()).register_fake(_trace)
