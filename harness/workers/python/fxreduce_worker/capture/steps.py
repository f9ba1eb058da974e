"""Compares each call of a graph with eager, while the program runs.

Nothing is kept from one call to the next, so a long run needs no more memory than a short one.
"""

import contextlib
import copy
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import fx
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves

from ..hooks.patching import around
from ..repro import comparison
from ..trial import closeness
from . import provenance


def _is_plain(value: Any) -> bool:
    return type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout == torch.strided


def has_nan(values: Any) -> bool:
    floats = (x for x in tree_leaves(values) if _is_plain(x) and x.is_floating_point())
    return any(bool(x.isnan().any()) for x in floats)


def copies(values: Any) -> list[Any]:
    """Tensors with the same strides, and the same aliasing among them, on new memory."""
    storages: dict[int, torch.UntypedStorage] = {}

    def one(x: Any) -> Any:
        if not isinstance(x, torch.Tensor) or x._is_zerotensor():
            return x
        if not _is_plain(x) or x.is_conj() or x.is_neg():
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


def _devices() -> list[int]:
    return [torch.cuda.current_device()] if torch.cuda.is_initialized() else []


def _random_state() -> list[Any]:
    return [s.tolist() for s in (torch.get_rng_state(), *map(torch.cuda.get_rng_state, _devices()))]


@contextlib.contextmanager
def _unnoticed() -> Iterator[None]:
    """A graph may draw random numbers, change the grad mode, or save tensors for a checkpoint."""
    with (
        _disable_current_modes(),
        torch._C.DisableTorchFunction(),
        torch.random.fork_rng(_devices()),
        torch.set_grad_enabled(torch.is_grad_enabled()),
        torch.autograd.graph.saved_tensors_hooks(lambda x: x.detach(), lambda x: x),
    ):
        yield


class _NanFinder(fx.Interpreter):
    """Finds the op that makes the NaN which reaches an output."""

    def __init__(self, module: fx.GraphModule) -> None:
        super().__init__(module)
        self.makers: dict[fx.Node, fx.Node] = {}

    def run_node(self, n: fx.Node) -> Any:
        result = super().run_node(n)
        if has_nan(result):
            earlier = (self.makers[a] for a in n.all_input_nodes if a in self.makers)
            self.makers[n] = next(earlier, n)
        return result


class Reference:
    """A graph as it was before the compiler changed it, to be run in eager mode."""

    def __init__(self, module: fx.GraphModule, tolerance: float) -> None:
        self._module = fx.GraphModule(module, copy.deepcopy(module.graph))
        self._tolerance = tolerance
        # A rank that ran a collective once more than the others would wait for ever.
        self.usable = "c10d" not in self._module.code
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
                return self._difference(functools.partial(copies, inputs), got)
        except Exception:
            self.usable = False
            return ""

    def _difference(self, make_inputs: Callable[[], list[Any]], got: dict[str, Any]) -> str:
        state = _random_state()
        eager = comparison.observe(self._module, make_inputs())
        if _random_state() != state:
            # Compiled code draws other numbers, so only a NaN tells.
            made_up = has_nan(list(got.values())) and not has_nan(list(eager.values()))
            return "a result holds a NaN" if made_up else ""
        observed = functools.cache(lambda how: how(self._module, make_inputs, False))
        for name, value in got.items():
            if _is_plain(value) and _is_plain(eager.get(name)):

                def again(how: Any, name: str = name) -> Any:
                    return observed(how).get(name)

                if problem := comparison.difference(
                    value, eager[name], again, self._tolerance, False
                ):
                    return f"{name} {problem}"
        self.gap = closeness.largest_difference(got, eager)
        return ""

    def own_nan(self, inputs: list[Any]) -> dict[str, str] | None:
        """Where eager's NaN comes from, if it gives one. No op is named if it was in an input."""
        with contextlib.suppress(Exception), _unnoticed():
            finder = _NanFinder(self._module)
            finder.run(*copies(inputs))
            node = finder.makers[next(reversed(self._module.graph.nodes))]
            if node.op == "placeholder":
                return {"op": "", "source": provenance.of_node(next(iter(node.users)))[0]}
            name = getattr(node.target, "__name__", str(node.target)).partition(".")[0]
            return {"op": name, "source": provenance.of_node(node)[0]}
        return None


def compare_each_call(tolerance: float) -> list[str]:
    """From now on, adds to the list that it returns how any call of a graph differs from eager."""
    from torch._dynamo.output_graph import OutputGraph
    from torch._inductor import compile_fx

    problems: list[str] = []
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
        return functools.wraps(compiled)(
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

    return problems
