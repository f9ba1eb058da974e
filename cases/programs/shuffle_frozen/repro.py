"""random.shuffle is frozen at trace time."""

import random

import torch


def augment(x):
    order = list(range(8))
    random.shuffle(order)
    return x[order]


x = torch.arange(8.0)
random.seed(5)
want = [augment(x) for _ in range(3)]
random.seed(5)
fast = torch.compile(augment, backend="eager")
torch.testing.assert_close([fast(x) for _ in range(3)], want)
