"""Graphed blocks inside activation checkpointing break the trees' liveness check."""

import torch
from blocks import batch, stack
from torch.utils.checkpoint import checkpoint

model = stack(3)
optimizer = torch.optim.SGD(model.parameters(), 0.01)
regions = [torch.compile(block, mode="reduce-overhead") for block in model]
for _ in range(5):
    torch.compiler.cudagraph_mark_step_begin()
    h = batch().requires_grad_()
    for region in regions:
        h = checkpoint(region, h, use_reentrant=False)
    h.square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
