"""A matmul on a plain Tensor subclass fails in the generated code."""

import torch


class Marked(torch.Tensor):
    pass


torch.compile(lambda m: m @ m)(torch.randn(4, 4).as_subclass(Marked))
