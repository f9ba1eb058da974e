"""Trains a small model. It works uncompiled, and its loss is NaN under torch.compile."""

import torch
from torch import nn


class Clock(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Linear(16, 16), nn.Linear(16, 1)
        # The last feature never wraps round.
        self.register_buffer("period", torch.tensor([24.0] * 15 + [torch.inf]))

    def forward(self, hours):
        phase = hours % self.period
        return self.head(self.embed(phase).tanh())


torch.manual_seed(0)
model = torch.compile(Clock())
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(3):
    loss = model(torch.rand(8, 16) * 100).square().mean()
    assert loss.isfinite(), f"the loss is {loss} at step {step}"
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print("trained")
