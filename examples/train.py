"""A trainer with a data loader and checkpoints. Compiled, its loss turns NaN in mid-epoch."""

import pathlib

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

CHECKPOINT = pathlib.Path("last.pt")


class Forecaster(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Linear(16, 16), nn.Linear(16, 1)

    def forward(self, hours, period):
        phase = hours % period
        return self.head(self.embed(phase).tanh())


def load_data():
    hours, periods = torch.rand(1280, 16) * 100, torch.full((1280, 16), 24.0)
    periods[1000, 15] = torch.inf  # One reading never wraps round.
    return TensorDataset(hours, periods, torch.rand(1280, 1))


def main():
    torch.manual_seed(0)
    net, start = Forecaster(), 0
    if CHECKPOINT.exists():
        weights, start = torch.load(CHECKPOINT)
        net.load_state_dict(weights)
    model = torch.compile(net)
    optimizer = torch.optim.AdamW(net.parameters(), lr=0.001)
    for step, (hours, period, demand) in enumerate(DataLoader(load_data(), batch_size=8)):
        if step < start:
            continue
        loss = nn.functional.mse_loss(model(hours, period), demand)
        if not loss.isfinite():
            raise RuntimeError(f"the loss is {loss} at step {step}")
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 50 == 0:
            torch.save((net.state_dict(), step + 1), CHECKPOINT)
            print("saved step", step)
    print("trained")


if __name__ == "__main__":
    main()
