"""The float remainder bug shows only on one step's data: `python repro.py [STEP]`."""

import sys

import torch
from torch import nn

bad_step = int(sys.argv[1]) if sys.argv[1:] else 40
torch.manual_seed(0)
mlp = nn.Sequential(nn.Linear(16, 32), nn.GELU(), nn.Linear(32, 1))
optimizer = torch.optim.AdamW(mlp.parameters())


@torch.compile
def loss_of(time, period):
    return mlp(time % period).square().mean()


for step in range(bad_step + 20):
    time, period = torch.rand(4, 16) * 10, torch.rand(4, 16) + 2
    if step == bad_step:
        period[1, 5] = float("inf")
    loss = loss_of(time, period)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
assert loss.isfinite(), "the loss is NaN"
