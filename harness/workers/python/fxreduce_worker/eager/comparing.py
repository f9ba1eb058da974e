"""Compares each call of a graph with eager, while the program runs.

Nothing is kept from one call to the next, so a long run needs no more memory than a short one.
"""

import contextlib
import copy
import functools
import math
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import fx
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves

from ..base.patching import around, in_place_of
from ..repro import comparison
from . import closeness, sharing
from .plain import are_equal, is_plain

# The functions of these modules enter and leave levels that outlast a call.
_KEEP_STATE = ("torch._C._functorch", "torch._functorch.predispatch", "torch.autograd.forward_ad")
_FEW_ELEMENTS = 4096
_NOTHING = contextlib.nullcontext()


def _holds_nan(x: Any) -> bool:
    if not is_plain(x) or not x.is_floating_point():
        return False
    if x.is_cpu and x.numel() <= _FEW_ELEMENTS:
        return not torch.equal(x, x)
    # The largest element is a NaN if any is, and finding it takes no memory.
    return math.isnan(x.detach().max()) if x.itemsize > 1 and x.numel() else bool(x.isnan().any())


def has_nan(values: Any) -> bool:
    return any(map(_holds_nan, tree_leaves(values)))


def seems_to_have_nan(results: Any) -> bool:
    """As has_nan(), for a graph's results in the midst of a program, which must never notice."""
    modes = torch._C._len_torch_dispatch_stack()
    try:
        with _disable_current_modes() if modes else _NOTHING, torch._C.DisableTorchFunction():
            return any(map(_holds_nan, results))
    except Exception:
        return False


def copies(values: Any) -> list[Any]:
    """Tensors with the same strides, and the same aliasing among them, on new memory."""
    storages: dict[int, torch.UntypedStorage] = {}

    def one(x: Any) -> Any:
        if not isinstance(x, torch.Tensor) or x._is_zerotensor():
            return x
        if not is_plain(x) or x.is_conj() or x.is_neg():
            raise TypeError("only plain tensors can be copied")
        storage = x.untyped_storage()
        if storage._cdata not in storages:
            storages[storage._cdata] = storage.clone()
        twin = x.new_empty(0).set_(
            storages[storage._cdata], x.storage_offset(), x.shape, x.stride()
        )
        if isinstance(x, torch.nn.Parameter):
            return torch.nn.Parameter(twin, x.requires_grad)
        return twin.requires_grad_(x.requires_grad)

    with torch.no_grad():
        return [one(x) for x in values]


def _detached(value: Any) -> Any:
    return value.detach() if is_plain(value) else value


def devices() -> list[int]:
    return [torch.cuda.current_device()] if torch.cuda.is_initialized() else []


def generators() -> list[Any]:
    return [torch.default_generator, *(torch.cuda.default_generators[at] for at in devices())]


def random_state() -> list[Any]:
    with _disable_current_modes(), torch._C._DisableFuncTorch():
        return [generator.get_state().tolist() for generator in generators()]


@contextlib.contextmanager
def _without_function_modes() -> Iterator[None]:
    """Sets the program's aside. To disable them would also disable the one that widens to fp64."""
    with contextlib.ExitStack() as stack:
        for _ in range(torch._C._len_torch_function_stack()):
            stack.enter_context(torch.overrides._pop_mode_temporarily())
        with torch._C.DisableTorchFunctionSubclass():
            yield


@contextlib.contextmanager
def _unnoticed() -> Iterator[None]:
    """A graph may draw random numbers, change the grad mode, or save tensors for a checkpoint."""
    with (
        _disable_current_modes(),
        _without_function_modes(),
        torch.random.fork_rng(devices()),
        torch.set_grad_enabled(torch.is_grad_enabled()),
        torch.autograd.graph.saved_tensors_hooks(lambda x: x.detach(), lambda x: x),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        yield


def _can_run_again(module: fx.GraphModule) -> bool:
    """Whether the program would not notice one more run of it, even one that stops halfway."""
    for graph in (m.graph for m in module.modules() if isinstance(m, fx.GraphModule)):
        for target in (node.target for node in graph.nodes if node.op == "call_function"):
            home = getattr(target, "__module__", None) or ""
            # A rank that ran a collective once more than the others would wait for ever.
            if home.startswith(_KEEP_STATE) or "c10d" in home:
                return False
            if getattr(target, "__name__", "") in ("print", "with_effects"):
                return False
    return True


class Reference:
    """A graph as it was before the compiler changed it, to be run in eager mode."""

    def __init__(self, module: fx.GraphModule, tolerance: float) -> None:
        self._module = fx.GraphModule(module, copy.deepcopy(module.graph))
        self._tolerance = tolerance
        self.usable = _can_run_again(self._module)
        self.gap: float | None = None  # From eager, if the last call was compared and was right.

    def before_call(self, inputs: Any) -> list[Any] | None:
        """Copies the inputs, which the call may overwrite."""
        with contextlib.suppress(Exception), _unnoticed():
            return copies(inputs) if self.usable else None
        return None

    def difference(self, inputs: list[Any], outputs: Any, written: dict[int, Any]) -> str:
        """How the call differs from eager, if it does. `written` are inputs that it has changed."""
        got = {f"output {i}": x for i, x in enumerate(tree_leaves(outputs))}
        got |= {f"input {i}": x for i, x in written.items()}
        self.gap = None
        try:
            with _unnoticed():
                return self._difference(inputs, got)
        except Exception:
            self.usable = False
            return ""

    def _difference(self, inputs: list[Any], got: dict[str, Any]) -> str:
        # Calling the module itself would print a traceback for any error.
        forward, state = self._module.forward, random_state()
        eager = comparison.observe(forward, copies(inputs))
        if random_state() != state:
            # Compiled code draws other numbers, so only a NaN tells.
            made_up = has_nan(list(got.values())) and not has_nan(list(eager.values()))
            return "a result holds a NaN" if made_up else ""
        large = sharing.large(self._module, inputs)
        shared = {at: x for at, x in large.items() if are_equal(x, eager[f"input {at}"])}
        eager = {name: _detached(value) for name, value in eager.items() if name in got}
        make_inputs = functools.partial(copies, sharing.without(shared, inputs))
        forward = sharing.given(shared, forward)
        observed = functools.cache(lambda how: how(forward, make_inputs, False))
        for name, value in got.items():
            if is_plain(value) and is_plain(eager.get(name)):

                def again(how: Any, name: str = name) -> Any:
                    return observed(how).get(name)

                if problem := comparison.difference(
                    value, eager[name], again, self._tolerance, False
                ):
                    return f"{name} {problem}"
        self.gap = closeness.largest_difference(
            got, eager, self._tolerance, lambda: observed(comparison.observe_poisoned)
        )
        return ""


def compare_each_call(tolerance: float, problems: list[str]) -> None:
    """From now on, adds to `problems` how any call of a graph differs from eager."""
    from torch._dynamo.output_graph import OutputGraph
    from torch._inductor import compile_fx

    backward_graphs: dict[int, Reference] = {}

    def compared(reference: Reference | None, call: Callable[[], Any], inputs: Any) -> Any:
        before = reference.before_call(inputs) if reference and not problems else None
        results = call()
        if reference and before and (problem := reference.difference(before, results, {})):
            problems.append(problem)
        return results

    @around(OutputGraph, "call_user_compiler")
    def _forward(original: Callable[..., Any], output: Any, module: Any, *rest: Any) -> Any:
        reference = Reference(module, tolerance)
        compiled = original(output, module, *rest)
        return in_place_of(compiled)(
            lambda *args: compared(reference, lambda: compiled(*args), args)
        )

    @around(compile_fx, "_compile_fx_inner")
    def _backward(original: Callable[..., Any], module: Any, *rest: Any, **options: Any) -> Any:
        reference = Reference(module, tolerance) if options.get("is_backward") else None
        compiled = original(module, *rest, **options)
        if reference:
            backward_graphs[id(compiled)] = reference
        return compiled

    @around(compile_fx.CompiledFxGraph, "__call__")
    def _call(original: Callable[..., Any], compiled: Any, inputs: Any) -> Any:
        reference = backward_graphs.get(id(compiled))
        return compared(reference, lambda: original(compiled, inputs), inputs)
