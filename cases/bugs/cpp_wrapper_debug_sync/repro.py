# fxreduce repro, format 1
# CppCompileError in codegen: error # was not declared in this scope @ _run_compile_cmd < run_compile_cmd
# This script fails while that bug exists, and exits with 0 once it is fixed.
import torch
import torch._inductor.compile_fx

torch._inductor.config.cpp_wrapper = True
torch._inductor.config.triton.debug_sync_graph = True


def forward(x0):
    add = x0 + 1
    return (add,)


def make_inputs():
    x0 = torch.tensor([0.0, 1.0, 2.0, 3.0])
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
