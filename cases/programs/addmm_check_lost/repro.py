"""Compiled addmm accepts a bias that eager rejects."""

import torch


def step(bias, a, b):
    return torch.addmm(bias, a, b)


fast = torch.compile(step, backend="aot_eager_decomp_partition")
try:
    fast(torch.ones(20, 1), torch.ones(1, 1), torch.ones(1, 1))
except RuntimeError:
    pass
else:
    raise AssertionError("the bad bias was accepted")
