"""Export leaves a fake tensor in a buffer that started as None."""

import torch


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("last", None)

    def forward(self, x):
        self.last = x.mean(0)
        return x + 1


net = Net()
torch.export.export(net, (torch.randn(4, 8),), strict=False)
assert net.last is None, f"the buffer holds a {type(net.last).__name__}"
