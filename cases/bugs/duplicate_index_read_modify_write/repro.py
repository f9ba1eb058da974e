# fxreduce repro, format 1
# mismatch: values
# This script fails while that bug exists, and exits with 0 once it is fixed.
import operator

import torch


def forward(x0, x1):
    sub = x0 - 1
    getitem = x1[sub]
    getitem_1 = x1[sub]
    iadd = operator.iadd(getitem, getitem_1)
    x1[sub] = iadd
    return ()


def make_inputs():
    x0 = torch.tensor([[2, 2]])
    x1 = torch.tensor([[-1.1258398, -1.1523602, -0.25057858, -0.4338788, 0.84871036, 0.69200915,
        -0.31601277, -2.1152194, 0.32227492, -1.2633348, 0.3499832, 0.30813393, 0.11984151,
        1.2376579, 1.1167772, -0.24727815, -1.3526537, -1.6959312, 0.5666506, 0.79350835],
        [0.59883946, -1.5550951, -0.3413604, 1.8530061, 0.7501895, -0.58549756, -0.17339675,
        0.18347794, 1.3893661, 1.5863342, 0.94629836, -0.84367675, -0.6135831, 0.03159274,
        -0.49267697, 0.24841475, 0.43969584, 0.112411186, 0.64079237, 0.44115627], [-0.10230965,
        0.792444, -0.2896677, 0.052507486, 0.59432304, 1.5419426, 0.5073344, -0.59103316,
        -0.5692481, 0.9199714, 1.1108161, 1.2898741, -1.4959149, -0.19383712, 0.44551218, 1.3252748,
        -1.629326, -0.54974365, -0.47983426, -0.49968153]])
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


def observe_in_fp64(forward, inputs, backward):
    """As observe(), with every float widened. Empty if the graph cannot run that way."""
    bases = {}

    def widen(x):
        if isinstance(x, torch.dtype) and x.is_floating_point:
            return torch.float64
        return x.double() if isinstance(x, torch.Tensor) and x.is_floating_point() else x

    def widen_input(x):
        if not isinstance(x, torch.Tensor) or not x.is_floating_point():
            return x
        flat = x.new_empty(0).set_(x.untyped_storage())
        base = bases.setdefault(flat.data_ptr(), flat.double())
        wide = base.as_strided(x.shape, x.stride(), x.storage_offset())
        return wide.requires_grad_().clone() if x.requires_grad else wide

    class Widen(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, _, args=(), kwargs=None):
            args, kwargs = torch.utils._pytree.tree_map(widen, (args, kwargs or {}))
            return widen(func(*args, **kwargs))

    def widened(*args):
        with Widen():
            return forward(*args)

    try:
        return observe(widened, list(map(widen_input, inputs)), backward)
    except Exception:
        return {}


def difference(got, eager, exact, tolerance, strict):
    """Says how `got` is wrong, unless rounding explains it. `exact()` gives the fp64 result."""
    if got is None or eager is None:  # A gradient of zeros may be left out.
        return "is missing" if any(x is not None and x.any() for x in (got, eager)) else ""
    got, eager = torch.as_tensor(got).detach(), torch.as_tensor(eager).detach()
    if (got.shape, got.dtype) != (eager.shape, eager.dtype):
        return f"has the wrong type: {got.dtype}{[*got.shape]}, not {eager.dtype}{[*eager.shape]}"
    inexact = got.is_floating_point() or got.is_complex()
    if inexact and got.element_size() < 4:
        got, eager = got.float(), eager.float()
    wrong = ~torch.isclose(got, eager, tolerance, tolerance, True) if inexact else got != eager
    wide = exact() if wrong.any() else None
    if isinstance(wide, torch.Tensor) and wide.shape == got.shape:
        if inexact:
            finite = got.isfinite() & eager.isfinite() & wide.isfinite()
            ours, theirs = ((x - wide)[finite].abs().square().mean().sqrt() for x in (got, eager))
            if not ours > 3 * theirs + tolerance / 10:
                wrong &= ~finite & ~torch.isclose(got.to(wide), wide, 0.04, 0.04, True)
        elif not strict:
            wrong &= wide == eager
    if not wrong.any():
        return ""
    first = f"first {got[wrong][0].item()}, not {eager[wrong][0].item()}"
    return f"has wrong values: {int(wrong.sum())} of {wrong.numel()}, {first}"


def assert_matches_eager(forward, got, make_inputs, **options):
    """Allows for rounding: a result may be three times as far from fp64 as eager's is."""
    import functools

    backward = options.get("backward", False)
    eager = observe(forward, make_inputs(), backward)
    fp64 = functools.cache(lambda: observe_in_fp64(forward, make_inputs(), backward))
    problems = []
    for name, value in eager.items():
        floats = isinstance(value, torch.Tensor) and value.is_floating_point()
        if isinstance(value, (torch.Tensor, int, float)) and (
            floats or not options.get("ignore_non_fp")
        ):
            problem = difference(
                got.get(name),
                value,
                lambda name=name: fp64().get(name) if options.get("fp64", True) else None,
                options.get("tolerance", 1e-3),
                options.get("strict", False),
            )
            problems += [f"{name} {problem}"] if problem else []
    if problems:
        raise AssertionError("differs from eager: " + "\n".join(problems))


if __name__ == "__main__":
    torch.manual_seed(0)
    with torch.enable_grad():
        compiled = torch.compile(forward, fullgraph=True)
        got = observe(compiled, make_inputs(), backward=True)
        assert_matches_eager(forward, got, make_inputs, tolerance=0.001, backward=True)
