# fxreduce repro, format 1
# TypeError in lowering: cannot determine truth value of Relational # @ __bool__ < _adaptive_avg_pool2d
# This script fails while that bug exists, and exits with 0 once it is fixed.
import torch
import torch._inductor.compile_fx

torch._dynamo.config.assume_static_by_default = False


def forward(x0, x1, x2, x3):
    interpolate = torch.nn.functional.interpolate(x3, scale_factor=2, mode="area")
    return (interpolate,)


def make_inputs():
    x0 = 2
    x1 = 7
    x2 = 9
    x3 = dynamic(torch.tensor([[[[-1.1258398, -1.1523602, -0.25057858, -0.4338788, 0.84871036,
        0.69200915, -0.31601277, -2.1152194, 0.32227492], [-1.2633348, 0.3499832, 0.30813393,
        0.11984151, 1.2376579, 1.1167772, -0.24727815, -1.3526537, -1.6959312], [0.5666506,
        0.79350835, 0.59883946, -1.5550951, -0.3413604, 1.8530061, 0.7501895, -0.58549756,
        -0.17339675], [0.18347794, 1.3893661, 1.5863342, 0.94629836, -0.84367675, -0.6135831,
        0.03159274, -0.49267697, 0.24841475], [0.43969584, 0.112411186, 0.64079237, 0.44115627,
        -0.10230965, 0.792444, -0.2896677, 0.052507486, 0.52286047], [2.3022053, -1.4688939,
        -1.5866888, -0.6730899, 0.8728312, 1.0553575, 0.17784372, -0.23033547, -0.3917544],
        [0.5432947, -0.39515755, -0.44621718, 0.7440207, 1.5209795, 3.4105027, -1.5311843,
        -1.234135, 1.8197253]], [[-0.5515287, -0.5692481, 0.9199714, 1.1108161, 1.2898741,
        -1.478174, 2.5672328, -0.4731198, 0.33555076], [-1.629326, -0.54974365, -0.47983426,
        -0.49968153, -1.0669804, 1.1149396, -0.14067143, 0.8057536, -0.093348235], [0.6870502,
        -0.83831537, 0.00089182175, 0.8418941, -0.40003416, 1.039462, 0.3581531, -0.24600095,
        2.3025165], [-1.8816892, -0.049727023, -1.0449786, -0.9565008, 0.03353186, 0.7100866,
        1.645867, -1.3601689, 0.34456542], [0.5198677, -2.6133225, -1.6964744, -0.22824179,
        0.279955, 0.2469264, 0.076887004, 0.3380058, 0.45440176], [0.45694014, -0.86537135,
        0.6080472, -0.73001987, -0.88337576, -0.41891348, -0.8048265, 0.56560963, 0.6103646],
        [0.46688354, -0.75482327, 0.24431853, -0.077325754, 0.11639865, -0.5939908, -1.2439282,
        -0.10209263, -1.0335484]]]]), [1, 2, 3])
    return [x0, x1, x2, x3]


def dynamic(tensor, dims):
    """Notes which dimensions have symbolic sizes."""
    tensor.dynamic_dims = dims
    return tensor


def compile_dynamic(forward, backend):
    """torch.compile, with only integers and the noted dimensions symbolic."""
    compiled = torch.compile(forward, backend=backend, fullgraph=True, dynamic=True)

    def call(*args):
        for x in args:
            for dim in range(x.dim() if isinstance(x, torch.Tensor) else 0):
                if dim not in getattr(x, "dynamic_dims", ()):
                    torch._dynamo.mark_static(x, dim)
        return compiled(*args)

    return call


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
        compiled = compile_dynamic(forward, backend="inductor")
        observe(compiled, make_inputs(), backward=True)
