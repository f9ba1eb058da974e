"""A float argument that feeds an op's parameter goes stale in the cache."""

import torch


def step(x, s):
    return torch.nn.functional.rms_norm(x * s, (8,), eps=s + 0.01)


x = torch.linspace(0, 1, 8)
fast = torch.compile(step)
for s in (0.5, 1.5, 2.5, 6.0):
    torch.testing.assert_close(fast(x, s), step(x, s), atol=1e-4, rtol=1e-4)
