"""A constant -0.0 loses its sign in a Triton kernel."""

import torch
from blocks import batch, stack

before, after = stack(), stack()


def model(x):
    return after(torch.copysign(before(x), -0.0))


x = batch()
with torch.no_grad():
    torch.testing.assert_close(torch.compile(model)(x), model(x), rtol=1e-3, atol=1e-3)
