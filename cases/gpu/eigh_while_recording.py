"""An op that synchronises is fine in warm-up, and fails when the graph is recorded."""

import torch
from blocks import batch, stack

before, after = stack(), stack()


@torch.compile(mode="reduce-overhead")
def whiten(x):
    h = before(x)
    _, basis = torch.linalg.eigh(h.T @ h)
    return after(h @ basis)


with torch.no_grad():
    for _ in range(4):
        print(whiten(batch(128)).abs().sum().item())
