"""A DDIM step, as in a diffusers scheduler, whose table of alphas has stayed on the CPU."""

import torch
from torch._dynamo.testing import rand_strided
from torch._inductor.compile_fx import compile_fx_inner
from torch.fx.experimental.proxy_tensor import make_fx

aten = torch.ops.aten


class Repro(torch.nn.Module):
    def forward(self, alpha_before, sample, noise, alpha):
        signal_ratio = aten.sqrt.default(aten.div.Tensor(alpha_before, alpha))
        noise_now = aten.sqrt.default(aten.add.Tensor(aten.neg.default(alpha), 1))
        noise_before = aten.sqrt.default(aten.add.Tensor(aten.neg.default(alpha_before), 1))
        denoised = aten.sub.Tensor(sample, aten.mul.Tensor(noise_now, noise))
        direction = aten.mul.Tensor(noise, noise_before)
        return (aten.add.Tensor(aten.mul.Tensor(signal_ratio, denoised), direction),)


args = [
    ((), (), torch.float32, "cpu"),
    ((1, 4, 32, 32), (4096, 1024, 32, 1), torch.float32, "cuda"),
    ((1, 4, 32, 32), (4096, 1024, 32, 1), torch.float32, "cuda"),
    ((), (), torch.float32, "cuda"),
]
args = [rand_strided(*spec) for spec in args]
compile_fx_inner(make_fx(Repro())(*args), args)(args)
