# fxreduce repro, format 1
# AssertionError in run: incorrect out shape after application of ViewMeta sequence # vs # @ gen_alias_from_base < _alias_fn
# This script fails while that bug exists, and exits with 0 once it is fixed.
import torch


def forward(x0, x1):
    mul_ = x0.mul_(2)
    getitem = x1[0]
    return (getitem,)


def make_inputs():
    storage0 = torch.tensor([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 11.0, 12.0,
        13.0, 14.0])
    x0 = storage0.as_strided((5, 3), (3, 1))
    x1 = storage0.as_strided((3, 3), (3, 1), 6)
    return [x0, x1]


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
