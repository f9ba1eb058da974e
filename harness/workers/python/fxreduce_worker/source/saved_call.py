"""Tests a workaround on a saved call. The reference is that call, unchanged and uncompiled."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from ..base import channel
from ..eager import comparing
from ..eager.plain import is_plain
from ..repro import comparison
from ..snapshot import loading, saving
from . import tally

Seen = dict[str, Any]

# Enough for a second shape to become dynamic, and for a CUDA graph to be replayed.
_CALLS = 3


def widen(tensors: list[torch.Tensor]) -> None:
    for x in tensors:
        if x.is_floating_point():
            x.data = x.data.double()


class _Calls:
    """One copy of the call, which is made again and again."""

    def __init__(self, snapshot: str, root: str, earlier: list[str], is_copy: bool) -> None:
        load = functools.partial(
            loading.load, root=root, loader=loading.new_loader(snapshot, root, is_copy)
        )
        self._earlier = [load(file)[1:3] for file in earlier]
        self.target, self.args, self.kwargs, self.options = load(snapshot)
        self.function = self.target

    def tensors(self) -> list[torch.Tensor]:
        return saving.tensors_in((self.target, self.args, self.kwargs))

    def make_earlier_calls(self) -> None:
        for args, kwargs in self._earlier:
            self.function(*args, **kwargs)

    def observe(self, backward: bool) -> Seen:
        """All that a caller can see after one more call."""
        inputs = [x for x in self.tensors() if x.requires_grad] if backward else []
        for x in inputs:
            x.retain_grad()
        if torch.cuda.is_initialized():
            torch.compiler.cudagraph_mark_step_begin()
        torch.manual_seed(0)
        results = tree_leaves(self.function(*self.args, **self.kwargs))
        seen: Seen = {f"result {at}": x for at, x in enumerate(results)}
        roots = [x for x in results if getattr(x, "grad_fn", None) is not None]
        if inputs and roots:
            before = [x.grad for x in inputs]
            for x in inputs:
                x.grad = None
            seeds = [torch.linspace(1, 2, x.numel(), device=x.device).view(x.shape) for x in roots]
            torch.autograd.backward(roots, [seed.to(x) for seed, x in zip(seeds, roots)])
            for at, (x, grad) in enumerate(zip(inputs, before)):
                seen[f"gradient {at}"], x.grad = x.grad, grad
        seen |= {
            f"tensor {at} of its arguments and state": x for at, x in enumerate(self.tensors())
        }
        if isinstance(self.target, torch.nn.Module):
            for at, module in enumerate(self.target.modules()):
                numbers = {n: x for n, x in vars(module).items() if isinstance(x, int | float)}
                seen |= {f"{name} of module {at}": x for name, x in numbers.items()}
        return {name: getattr(x, "_local_tensor", x) for name, x in seen.items()}


def _count_ops(calls: _Calls) -> int | None:
    count = 0

    class Count(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            nonlocal count
            result = func(*args, **kwargs or {})
            count += any(map(torch.is_tensor, tree_leaves(result)))
            return result

    with contextlib.suppress(Exception), Count():
        calls.function(*calls.args, **calls.kwargs)
        return count
    return None


def _is_noise(got: Any, eager: Any) -> bool:
    """Whether 16-bit results agree on the whole. After many layers, a few elements are far out."""
    if not torch.is_tensor(eager) or not eager.is_floating_point() or eager.itemsize > 2:
        return False
    if (got.shape, got.dtype) != (eager.shape, eager.dtype):
        return False
    return bool((got.float() - eager.float()).norm() <= 0.05 * eager.float().norm())


def difference(
    got: Seen, eager: Seen, again: Callable[[Any], Seen], tolerance: float
) -> tuple[str, str] | None:
    """The first of the values that is wrong, and how. `again` is as in comparison.difference."""

    def is_number(x: Any) -> bool:
        return x is None or isinstance(x, int | float) or is_plain(x)

    for name, value in eager.items():
        if name not in got:
            return name, "is missing"
        if not torch.is_tensor(value) and type(value) is type(got[name]) is not float:
            if isinstance(value, int | str) and value != got[name]:
                return name, f"has the wrong value: {got[name]!r}, not {value!r}"
            continue
        if not is_number(value) or not is_number(got[name]) or value is got[name]:
            continue
        if (value is None or got[name] is None) and not name.startswith("gradient"):
            return name, "has the wrong type: only one of the two is None"
        judge = functools.partial(
            comparison.difference, got[name], value, lambda how, name=name: again(how).get(name)
        )
        problem = judge(tolerance, False)
        # With no run in fp64 to go by, only a gross difference is more than rounding.
        if problem and not again(comparison.observe_in_fp64):
            problem = "" if _is_noise(got[name], value) else judge(max(tolerance, 0.1), False)
        if problem:
            return name, problem
    return None


def _observed_otherwise(make: Callable[[], _Calls], count: int, backward: bool, how: Any) -> Seen:
    """What the last of `count` calls gives in fp64, or with unwritten memory poisoned."""
    seen: list[Seen] = []

    def forward(calls: _Calls) -> tuple[()]:
        calls.make_earlier_calls()
        seen.append([calls.observe(backward) for _ in range(count)][-1])
        return ()

    def load() -> list[_Calls]:
        calls = make()
        if how is comparison.observe_in_fp64:
            widen(calls.tensors())
        return [calls]

    return seen[-1] if how(forward, load, False) else {}


def test(snapshot: str, root: str, earlier: list[str], options: Any, **asked: Any) -> None:
    """`options` replace the call's own. `asked` is as minifier/workaround/bench.cpp writes it."""
    make = functools.partial(_Calls, snapshot, root, earlier, is_copy=True)
    changed = _Calls(snapshot, root, earlier, is_copy=False)
    if asked["count"]:
        tally.found["ops"] = _count_ops(make())
    options = {k: v for k, v in (changed.options | options).items() if v is not None}
    if asked["function"] == "torch.compile":
        changed.function = torch.compile(changed.target, **options)
    else:
        exported = torch.export.export(changed.target, changed.args, changed.kwargs, **options)
        changed.function, tally.found["exports"] = exported.module(), True
    trains = getattr(changed.target, "training", True) and asked["function"] == "torch.compile"
    backward = asked["backward"] or (torch.is_grad_enabled() and trains)
    reference = make()
    reference.make_earlier_calls()
    changed.make_earlier_calls()
    for count in range(1, _CALLS + 1):
        try:
            eager = reference.observe(backward)
        except Exception as error:
            if count > 1:  # It has used something up, such as a cache.
                return
            if not backward or asked["backward"]:
                raise channel.UnsupportedError(f"uncompiled, it gives {error!r}") from error
            reference, backward = make(), False
            reference.make_earlier_calls()
            eager = reference.observe(backward)
        state = comparing.random_state()
        torch.manual_seed(0)
        draws = tally.found["draws"] = state != comparing.random_state()
        tally.found["ops_run"] = 0
        tally.found["in_backward"] = backward
        got = changed.observe(backward)
        tally.found.setdefault("ops_compiled", tally.found["ops_run"])
        if draws:  # Compiled code draws other numbers, so only a NaN tells.
            made_up = comparing.has_nan([*got.values()]) and not comparing.has_nan(
                [*eager.values()]
            )
            problem = "a result holds a NaN" if made_up else ""
        else:
            again = functools.cache(functools.partial(_observed_otherwise, make, count, backward))
            problem = " ".join(difference(got, eager, again, asked["tolerance"]) or ())
        if problem:
            return tally.wrong.append(problem)
        tally.found.update(calls=count, backward=any(n.startswith("grad") for n in eager))
