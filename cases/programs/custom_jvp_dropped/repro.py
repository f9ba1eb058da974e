"""Under torch.func.jvp a Function's own jvp is ignored."""

import torch


class RoundThrough(torch.autograd.Function):
    @staticmethod
    def forward(x):
        return x.round()

    @staticmethod
    def setup_context(ctx, inputs, output):
        pass

    @staticmethod
    def jvp(ctx, t):
        return t.clone()


def slope(x):
    return torch.func.jvp(RoundThrough.apply, (x,), (x,))[1]


x = torch.ones(4)
torch.testing.assert_close(torch.compile(slope, backend="eager")(x), slope(x))
