"""A scan whose carry comes from tanh cannot be trained."""

import torch
from torch._higher_order_ops.scan import scan

mix = torch.nn.Parameter(torch.randn(8, 8))


def cell(state, item):
    state = torch.tanh(state @ mix)
    return state, state.clone()


def unroll(x):
    return scan(cell, torch.zeros(3, 8), x)


torch.compile(unroll, backend="aot_eager_decomp_partition", fullgraph=True)(torch.randn(5, 3, 8))
