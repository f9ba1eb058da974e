"""Compares a compiled graph with eager. The rules of portable.py hold here too."""

from typing import Any

import torch

from .portable import Fn


def observe(function: Fn, inputs: list[Any], backward: bool = False) -> dict[str, Any]:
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


def inputs_for_replay(compiled: Fn, make_inputs: Fn, backward: bool = False) -> list[Any]:
    """Warms a CUDA graph up and records it. The next call, on what this returns, replays it."""
    inputs: list[Any] = make_inputs()
    for _ in range(2):
        observe(compiled, inputs, backward)
        torch.compiler.cudagraph_mark_step_begin()
        for x, fresh in zip(inputs, make_inputs()):
            if torch.is_tensor(x) and not x._is_zerotensor():
                x.untyped_storage().copy_(fresh.untyped_storage())
    return inputs


def observe_poisoned(forward: Fn, make_inputs: Fn, backward: bool) -> dict[str, Any]:
    """As observe(), but memory that no op writes holds NaN or the largest integer."""
    was = torch.are_deterministic_algorithms_enabled()
    warned = torch.is_deterministic_algorithms_warn_only_enabled()
    inputs = make_inputs()
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        return observe(forward, inputs, backward)
    except Exception:
        return {}
    finally:
        torch.use_deterministic_algorithms(was, warn_only=warned)


def observe_in_fp64(forward: Fn, make_inputs: Fn, backward: bool) -> dict[str, Any]:
    """As observe(), with every float widened. Empty if the graph cannot run that way."""
    from torch.utils._pytree import tree_leaves, tree_map

    bases: Any = {}
    dtypes = []

    def is_float(x: Any) -> bool:
        return isinstance(x, torch.Tensor) and x.is_floating_point()

    def widen(x: Any) -> Any:
        if isinstance(x, torch.dtype) and x.is_floating_point:
            return torch.float64
        return x.double() if is_float(x) else x

    def widen_input(x: Any) -> Any:
        if not is_float(x):
            return x
        flat = x.new_empty(0).set_(x.untyped_storage())
        base = bases.setdefault(flat.data_ptr(), flat.double())
        wide = base.as_strided(x.shape, x.stride(), x.storage_offset())
        return wide.requires_grad_().clone() if x.requires_grad else wide

    def call_narrow(func: Fn, call: Any, own: list[torch.dtype]) -> Any:
        """For an op with no fp64 kernel. Noise keeps it from passing for exact."""
        left, eps = iter(own), max(torch.finfo(dtype).eps for dtype in own)
        args, kwargs = tree_map(lambda x: x.to(next(left)) if is_float(x) else x, call)
        result = tree_map(widen, func(*args, **kwargs))
        return tree_map(
            lambda x: x + x * torch.randn_like(x) * eps / 2 if is_float(x) else x, result
        )

    class Note(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func: Fn, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            dtypes.append([x.dtype for x in tree_leaves((args, kwargs)) if is_float(x)])
            return func(*args, **kwargs or {})

    class Widen(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func: Fn, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            call, own = (args, kwargs or {}), dtypes.pop(0) if dtypes else []
            if "cudnn_attention" in str(func):  # It would read doubles as halves, with no error.
                return call_narrow(func, call, own)
            args, kwargs = tree_map(widen, call)
            try:
                return widen(func(*args, **kwargs))
            except RuntimeError:
                if not isinstance(func, torch._ops.OpOverload) or func._schema.is_mutable:
                    raise
                return call_narrow(func, call, own)

    def run(mode: Any, *args: Any) -> Any:
        with mode():
            return forward(*args)

    try:
        run(Note, *make_inputs())
        return observe(
            lambda *args: run(Widen, *args), [*map(widen_input, make_inputs())], backward
        )
    except Exception:
        return {}


def difference(got: Any, eager: Any, again: Fn, tolerance: float, strict: bool) -> str:
    """Says how `got` is wrong. `again(how)` gives eager's result when it is observed so."""
    if got is None or eager is None:  # A gradient of zeros may be left out.
        return "is missing" if any(x is not None and x.any() for x in (got, eager)) else ""
    got, eager = torch.as_tensor(got).detach(), torch.as_tensor(eager).detach()
    if (got.shape, got.dtype) != (eager.shape, eager.dtype):
        return f"has the wrong type: {got.dtype}{[*got.shape]}, not {eager.dtype}{[*eager.shape]}"
    inexact = got.is_floating_point() or got.is_complex()
    single = torch.complex64 if got.is_complex() else torch.float32
    if inexact and got.element_size() < single.itemsize:  # Few ops take the narrow types.
        got, eager = got.to(single), eager.to(single)
    if got.device == eager.device and got.equal(eager):  # It takes no memory, unlike the rest.
        return ""

    def unlike(x: Any) -> Any:
        return (
            ~torch.isclose(x.to(eager), eager, tolerance, tolerance, True)
            if inexact
            else x != eager
        )

    wrong, defined = unlike(got), torch.ones_like(got, dtype=torch.bool)
    poisoned = again(observe_poisoned) if wrong.any() else None
    if isinstance(poisoned, torch.Tensor) and poisoned.shape == got.shape:
        defined = ~unlike(poisoned)
        wrong &= defined
    wide = again(observe_in_fp64) if wrong.any() else None
    if isinstance(wide, torch.Tensor) and wide.shape == got.shape:
        if inexact:
            finite = defined & got.isfinite() & eager.isfinite() & wide.isfinite()
            ours, theirs = ((x - wide)[finite].abs().square().mean().sqrt() for x in (got, eager))
            if not ours > 3 * theirs + tolerance / 10:
                wrong &= ~finite & ~torch.isclose(got.to(wide), wide, 0.04, 0.04, True)
        elif not strict:
            flipped = defined & (wide != eager)
            wrong &= ~flipped
            if flipped.any() and wrong.sum() <= 3 * flipped.sum() + 3:
                return ""
    if not wrong.any():
        return ""
    first = f"first {got[wrong][0].item()}, not {eager[wrong][0].item()}"
    return f"has wrong values: {int(wrong.sum())} of {wrong.numel()}, {first}"


def new_aliases(got: Any, eager: Any, make_inputs: Fn, aten: bool) -> list[str]:
    """Outputs that share an input's memory only when compiled. A write to one changes the other."""

    def pairs(seen: Any) -> set[tuple[str, str]]:
        dense = {k: x for k, x in seen.items() if getattr(x, "layout", None) == torch.strided}
        held = {k: x.untyped_storage() for k, x in dense.items() if x.numel()}
        inputs = {id(memory): k for k, memory in held.items() if k.startswith("input")}
        outputs = ((k, id(memory)) for k, memory in held.items() if k.startswith("output"))
        return {(k, inputs[memory]) for k, memory in outputs if memory in inputs}

    def is_written(name: str) -> bool:  # An ATen graph may return the value that it writes there.
        return aten and eager[name]._version != make_inputs()[int(name.split()[1])]._version

    shared = {output for output, _ in pairs(eager)}
    fresh = sorted((a, b) for a, b in pairs(got) if a not in shared and not is_written(b))
    return [f"{output} is an alias of {name}" for output, name in fresh]


def assert_matches_eager(forward: Fn, got: Any, make_inputs: Fn, **options: Any) -> Any:
    """Skips undefined elements. A result may be three times as far from fp64 as eager's is."""
    import functools

    backward = options.get("backward", False)
    eager = observe(forward, make_inputs(), backward)

    @functools.cache
    def observed(how: Fn) -> Any:
        wanted = how is not observe_in_fp64 or options.get("fp64", True)
        return how(forward, make_inputs, backward) if wanted else {}

    problems = []
    for name, value in eager.items():
        floats = isinstance(value, torch.Tensor) and value.is_floating_point()
        if isinstance(value, (torch.Tensor, int, float)) and (
            floats or not options.get("ignore_non_fp")
        ):
            problem = difference(
                got.get(name),
                value,
                lambda how, name=name: observed(how).get(name),
                options.get("tolerance", 1e-3),
                options.get("strict", False),
            )
            problems += [f"{name} {problem}"] if problem else []
    if problems := problems or new_aliases(got, eager, make_inputs, options.get("aten", False)):
        raise AssertionError("differs from eager: " + "\n".join(problems))
    return eager
