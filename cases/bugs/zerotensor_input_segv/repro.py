# fxreduce repro, format 1
# SIGSEGV in run
# This script fails while that bug exists, and exits with 0 once it is fixed.
import torch


def forward(x0):
    getitem = x0[1]
    sub = getitem - 2.5
    return (sub,)


def make_inputs():
    x0 = torch._efficientzerotensor((6,), device="cpu")
    return [x0]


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
