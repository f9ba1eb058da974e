"""State made inside a graphed call and mutated by the next one: SIGSEGV."""

import torch
from blocks import batch, stack

encoder, head = stack(), stack(1)


@torch.compile(mode="reduce-overhead")
def step(frame, memory):
    features = encoder(frame)
    if memory is None:
        memory = torch.zeros_like(features)
    memory.copy_(0.9 * memory + features)
    return head(features + memory), memory


memory = None
with torch.no_grad():
    for _ in range(6):
        scores, memory = step(batch(), memory)
print(scores.sum().item())
