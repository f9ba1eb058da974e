"""A 0-d CPU tensor divided by a CUDA tensor."""

import torch
from torch._dynamo.testing import rand_strided
from torch._inductor.compile_fx import compile_fx_inner
from torch.fx.experimental.proxy_tensor import make_fx

aten = torch.ops.aten


class Repro(torch.nn.Module):
    def forward(self, scalar, sample):
        return (aten.div.Tensor(scalar, sample),)


args = [
    ((), (), torch.float32, "cpu"),
    ((1, 4, 32, 32), (4096, 1024, 32, 1), torch.float32, "cuda"),
]
args = [rand_strided(*spec) for spec in args]
compile_fx_inner(make_fx(Repro())(*args), args)(args)
