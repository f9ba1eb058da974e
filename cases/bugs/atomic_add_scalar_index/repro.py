# fxreduce repro, format 1
# AssertionError in codegen:  @ store < store
# This script fails while that bug exists, and exits with 0 once it is fixed.
import torch


def forward(x0, x1, x2):
    getitem = x1[(slice(None, None, None), None)]
    expand_as = getitem.expand_as(x2)
    index_put = x0.index_put((expand_as,), x2, accumulate=True)
    return (index_put,)


def make_inputs():
    x0 = torch.tensor([0.0, 0.0, 0.0, 0.0, 0.0])
    x1 = torch.tensor([4, 4, 3, 0, 3, 4, 2, 3, 2, 3, 1, 1, 1, 4, 3, 1, 1, 3, 4, 3, 1, 4, 1, 4, 4, 1,
        4, 4, 4, 0, 1, 2, 3, 0, 0, 0, 2, 4, 1, 3, 3, 3, 1, 4, 1, 2, 3, 0, 2, 1, 0, 4, 3, 1, 1, 0, 3,
        1, 1, 2, 4, 1, 3, 4])
    x2 = load_tensor("input-ab7dcd853d15.bin", torch.float32).view((64, 32))
    return [x0, x1, x2]


def load_tensor(name, dtype):
    """Reads raw values from a file beside this script."""
    from pathlib import Path

    data = bytearray((Path(__file__).parent / name).read_bytes())
    return torch.frombuffer(data, dtype=dtype).clone()


def observe(function, inputs, backward=False):
    """All that a caller can see: the outputs, the inputs afterwards, and their gradients."""
    outputs = torch.utils._pytree.tree_leaves(function(*inputs))
    seen = {f"output {i}": x for i, x in enumerate(outputs)}
    seen |= {f"input {i}": x for i, x in enumerate(inputs)}
    roots = [x for x in outputs if getattr(x, "requires_grad", False)]
    leaves = {i: x for i, x in enumerate(inputs) if getattr(x, "requires_grad", False)}
    if backward and roots and leaves:
        seeds = [torch.linspace(1, 2, x.numel()).view(x.shape).to(x) for x in roots]
        grads = torch.autograd.grad(roots, list(leaves.values()), seeds, allow_unused=True)
        seen |= {f"gradient {i}": x for i, x in zip(leaves, grads)}
    return seen


if __name__ == "__main__":
    torch.manual_seed(0)
    with torch.enable_grad():
        compiled = torch.compile(forward, fullgraph=True)
        observe(compiled, make_inputs(), backward=True)
