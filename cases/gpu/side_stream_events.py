"""Work on a second stream, joined by events, cannot be compiled."""

import torch
from blocks import batch, stack

trunk, head = stack(), stack(1)
side, ready, done = torch.cuda.Stream(), torch.cuda.Event(), torch.cuda.Event()


@torch.compile(mode="reduce-overhead")
def overlapped(x):
    h = trunk(x)
    ready.record()
    with torch.cuda.stream(side):
        ready.wait()
        gate = x.sigmoid()
        done.record()
    done.wait()
    return head(h * gate)


with torch.no_grad():
    for _ in range(4):
        print(overlapped(batch()).sum().item())
