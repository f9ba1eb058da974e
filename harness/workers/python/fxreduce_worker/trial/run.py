"""One trial: runs a graph in eager mode, compiles it, runs that, and compares."""

import functools
import re
import shutil
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import fx
from torch.fx import traceback as fx_traceback

from ..base import channel
from ..base.patching import around
from ..base.protocol import Json, Result, TrialRequest
from ..capture import bundle
from ..eager import closeness, sharing
from ..eager.plain import are_equal
from ..hooks import blame, parts, phases
from ..ir import decode
from ..repro import comparison, portable
from . import libtorch, plainly
from .runnable import Runnable

_MOST_NODES_OF_A_RESULT = 64


def _compile(runnable: Runnable, request: TrialRequest) -> Callable[..., Any]:
    context = runnable.context
    if context["level"] == "aten" and context["backend"] == "inductor":
        interpreter = fx.Interpreter(runnable.module)
        interpreter.extra_traceback = False
        inputs = runnable.make_inputs()
        options = {f"is_{context['role']}": True} if context["role"] else {}
        if context["config"].get("torch._inductor.config.cpp_wrapper"):
            options["cpp_wrapper"] = True
        # The interpreter passes each node's label on to the nodes that are traced from it.
        with fx_traceback.preserve_node_meta():
            return portable.compile_aten(
                lambda *args: interpreter.run(*args),
                portable.symbolic(inputs) if runnable.is_dynamic() else inputs,
                request["visible_outputs"],
                static_input_idxs=request["static_inputs"],
                **options,
            )
    backend = "eager" if context["backend"] == "dynamo" else context["backend"]
    if runnable.is_dynamic():
        return portable.compile_dynamic(runnable.module.forward, backend)
    return torch.compile(runnable.module.forward, backend=backend, fullgraph=True)


def _run_in_libtorch(runnable: Runnable, request: Json) -> dict[str, Any]:
    if runnable.context["backend"] == "aoti":
        if not hasattr(torch._inductor, "aoti_compile_and_package"):
            raise channel.UnsupportedError("AOTInductor packages need torch 2.6 or later")
        package = Path(portable.export_package(runnable.module, runnable.make_inputs()))
        request["package"] = shutil.move(package, Path("package.pt2").absolute().as_posix())
    phases.enter("run")
    return libtorch.observe(request)


def _synchronize() -> None:
    """Charges an asynchronous CUDA error to the phase that caused it."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def _save_lowered_graphs(runnable: Runnable, folder: str) -> None:
    def provenance(node: fx.Node) -> tuple[str, str]:
        label = blame.label(node)
        return "", runnable.graph["nodes"][decode.index_of(label)]["name"] if label else ""

    bundle.Capture(Path(folder), provenance, bundle.Options()).watch_inductor()


def _expect_an_error(runnable: Runnable, request: TrialRequest) -> Result:
    """If compiled code fails too, in whatever way, the graph is as invalid as eager says."""
    eager = fx.Interpreter(runnable.module, garbage_collect_values=False)
    eager.extra_traceback = False
    try:
        eager.run(*runnable.make_inputs())
        return {}
    except Exception as error:
        if runnable.context["backend"] == "eager":
            raise
        said = f"{type(error).__name__}: {error}"
    parts.install(request["env"])
    with phases.unannounced():
        _compile(runnable, request)(*runnable.make_inputs())
        _synchronize()
    phases.enter("compare")
    raising = next(node for node in runnable.module.graph.nodes if node not in eager.env)
    return {
        "mismatch": f"differs from eager: no error, where eager raises {said}",
        "blame": [[raising.name]],
    }


def run(runnable: Runnable, request: TrialRequest) -> Result:
    backward = runnable.context["backward"]
    accuracy = runnable.context["accuracy"]

    @around(torch.autograd, "grad")
    def _backward(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if phases.current() == "run":
            _synchronize()
            phases.set_backward(True)
            phases.enter("run")
        return original(*args, **kwargs)

    phases.enter("eager")
    if runnable.context.get("eager_raises"):
        return _expect_an_error(runnable, request)
    inputs = runnable.make_inputs()
    before = [getattr(x, "_version", 0) for x in inputs]
    # A loop that has lost its counter never ends. The signal makes such a graph invalid.
    loops = any("while_loop" in node["target"] for node in runnable.graph["nodes"])
    signal.setitimer(signal.ITIMER_REAL, request["loop_limit"] if loops else 0)
    comparison.observe(runnable.module, inputs, backward)
    signal.setitimer(signal.ITIMER_REAL, 0)
    _synchronize()
    if runnable.context["backend"] == "eager":
        return {}
    mutated = [i for i, x in enumerate(inputs) if getattr(x, "_version", 0) != before[i]]
    if request["lower_to"]:
        _save_lowered_graphs(runnable, request["lower_to"])
    parts.install(request["env"])
    phases.enter("trace")
    if runnable.context["backend"] in ("aoti", "libtorch", "libtorch-cudagraph"):
        got = {f"input {i}": x for i, x in enumerate(inputs)}
        got |= _run_in_libtorch(runnable, {**request, "mutated": mutated})
    else:
        del inputs
        compiled = _compile(runnable, request)
        if request["replays"]:
            inputs = comparison.inputs_for_replay(compiled, runnable.make_inputs, backward)
        else:
            inputs = runnable.make_inputs()
        got = comparison.observe(compiled, inputs, backward)
    _synchronize()
    return _compare(runnable, got, mutated, accuracy) if accuracy["check"] else {}


def _only_read(runnable: Runnable, got: dict[str, Any], written: list[int]) -> dict[int, Any]:
    """The large inputs that neither side writes, and that the compiled graph does not return."""
    after = [got.get(f"input {at}") for at in range(len(runnable.arguments))]
    outputs = [x for name, x in got.items() if name.startswith("output")]
    alone = sharing.large(runnable.module, after + outputs)
    fresh = runnable.make_inputs() if alone else []
    return {
        at: alone[at]
        for at, x in enumerate(fresh)
        if at in alone and at not in written and are_equal(x, alone[at])
    }


def _compare(runnable: Runnable, got: dict[str, Any], written: list[int], accuracy: Json) -> Result:
    backward = runnable.context["backward"]
    phases.set_backward(False)
    phases.enter("compare")
    shared = {} if backward else _only_read(runnable, got, written)
    forward = sharing.given(shared, runnable.module)
    got |= {f"input {at}": None for at in shared}

    def make_inputs() -> list[Any]:
        return sharing.without(shared, runnable.make_inputs())

    try:
        eager = comparison.assert_matches_eager(
            forward,
            got,
            make_inputs,
            backward=backward,
            aten=runnable.context["level"] == "aten",
            **accuracy,
        )
    except AssertionError as error:
        wrong = re.findall(r"(output|input|gradient) (\d+) (?:has|is) ", str(error))
        if not wrong:
            raise
        result: Result = {"mismatch": str(error), "blame": _producers(runnable, wrong)}
        if alias := re.search(r"output (\d+) is an alias of input (\d+)", str(error)):
            result["fair_test"] = {"what": "alias", "output": int(alias[1]), "input": int(alias[2])}
        elif len(runnable.graph["nodes"]) <= _MOST_NODES_OF_A_RESULT and (
            test := plainly.fair_test((forward, make_inputs, backward), got, accuracy["tolerance"])
        ):
            result["fair_test"] = test
        return result
    poisoned = functools.cache(lambda: comparison.observe_poisoned(forward, make_inputs, backward))
    gap = closeness.largest_difference(got, eager, accuracy["tolerance"], poisoned)
    return {"message": closeness.evidence(eager, gap)}


def _producers(runnable: Runnable, wrong: list[tuple[str, str]]) -> list[list[str]]:
    """The nodes nearest to each wrong value, earliest first, since errors flow downstream."""
    nodes = list(runnable.module.graph.nodes)
    outputs = torch.utils._pytree.tree_leaves(nodes[-1].args[0])
    groups = []
    for kind, position in wrong:
        near = outputs[int(position) :][:1] if kind == "output" else nodes[int(position)].users
        groups.append([n.name for n in near if isinstance(n, fx.Node) and decode.is_label(n.name)])
    return sorted(filter(None, groups), key=lambda group: decode.index_of(group[0]))[:4]
