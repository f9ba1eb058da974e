"""Ordinary layers that the programs beside this file put around their bug."""

import torch
import torch.nn.functional as F
from torch import nn

WIDTH = 64


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 2 * WIDTH), nn.Linear(2 * WIDTH, WIDTH)

    def forward(self, h):
        return h + self.down(F.gelu(self.up(self.norm(h))))


def stack(depth=2):
    return nn.Sequential(*(Block() for _ in range(depth))).cuda()


def batch(rows=8):
    return torch.randn(rows, WIDTH, device="cuda")
