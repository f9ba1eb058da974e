"""A compiled foreach SGD step fails on complex parameters."""

import torch

weight = torch.nn.Parameter(torch.randn(5, dtype=torch.complex64))
weight.grad = torch.ones_like(weight)
torch.compile(torch.optim.SGD([weight], lr=0.05, foreach=True).step)()
