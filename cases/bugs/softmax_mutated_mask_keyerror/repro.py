# fxreduce repro, format 1
# KeyError in codegen: # @ get_read_expr < <genexpr>
# This script fails while that bug exists, and exits with 0 once it is fixed.
import torch


def forward(x0):
    arange = torch.arange(8)
    new_full = x0.new_full((8, 8), -50.0)
    getitem = arange[(None, slice(None, None, None))]
    getitem_1 = arange[(slice(None, None, None), None)]
    new_full[(getitem, getitem_1)] = 0.0
    add = x0 + new_full
    softmax = add.softmax(-1)
    return (softmax,)


def make_inputs():
    x0 = torch.tensor([[-1.1258398, -1.1523602, -0.25057858, -0.4338788, 0.84871036, 0.69200915,
        -0.31601277, -2.1152194], [0.32227492, -1.2633348, 0.3499832, 0.30813393, 0.11984151,
        1.2376579, 1.1167772, -0.24727815], [-1.3526537, -1.6959312, 0.5666506, 0.79350835,
        0.59883946, -1.5550951, -0.3413604, 1.8530061], [0.7501895, -0.58549756, -0.17339675,
        0.18347794, 1.3893661, 1.5863342, 0.94629836, -0.84367675], [-0.6135831, 0.03159274,
        -0.49267697, 0.24841475, 0.43969584, 0.112411186, 0.64079237, 0.44115627], [-0.10230965,
        0.792444, -0.2896677, 0.052507486, 0.52286047, 2.3022053, -1.4688939, -1.5866888],
        [-0.6730899, 0.8728312, 1.0553575, 0.17784372, -0.23033547, -0.3917544, 0.5432947,
        -0.39515755], [-0.44621718, 0.7440207, 1.5209795, 3.4105027, -1.5311843, -1.234135,
        1.8197253, -0.5515287]])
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
