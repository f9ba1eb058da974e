"""A cloned shift of rows becomes an overlapping copy."""

import torch


def step(history):
    history[1:] = history[:-1].clone()


a = torch.arange(80.0).view(5, 16)
b = a.clone()
step(a)
torch.compile(step)(b)
torch.testing.assert_close(b, a)
