"""A method of a local class loses its append to a captured list."""

import torch


def build():
    seen = []

    class Probe:
        def note(self, width):
            seen.append(width)

    def step(x):
        Probe().note(x.shape[-1])
        return x + 1

    return step, seen


step, seen = build()
torch.compile(step, backend="eager", fullgraph=True)(torch.ones(8))
assert seen == [8], f"the log holds {seen}"
