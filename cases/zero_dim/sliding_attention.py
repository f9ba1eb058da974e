"""Chunked attention scores, as in Longformer, beside an int64 counter on the CPU."""

import torch
from torch._dynamo.testing import rand_strided
from torch._inductor.compile_fx import compile_fx_inner
from torch.fx.experimental.proxy_tensor import make_fx

aten = torch.ops.aten


class Repro(torch.nn.Module):
    def forward(self, chunks, count):
        queries = aten.clone.default(chunks, memory_format=torch.contiguous_format)
        queries = aten.view.default(queries, [12, 32, 16])
        scores = aten.bmm.default(queries, aten.permute.default(queries, [0, 2, 1]))
        padded = aten.constant_pad_nd.default(scores, [0, 0, 0, 1], 0.0)
        return (aten.view.default(padded, [4, 3, 32, 33]), aten.add.Tensor(count, 1))


args = [
    ((4, 3, 32, 16), (16, 1024, 64, 1), torch.float32, "cuda"),
    ((), (), torch.int64, "cpu"),
]
args = [rand_strided(*spec) for spec in args]
compile_fx_inner(make_fx(Repro())(*args), args)(args)
