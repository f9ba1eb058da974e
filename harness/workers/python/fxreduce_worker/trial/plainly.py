"""Finds out whether torch.testing.assert_close is a fair test of a wrong result."""

from typing import Any

import torch

from ..base.protocol import Json
from ..eager.plain import are_equal
from ..repro import comparison


def _changed(some: dict[str, Any], others: dict[str, Any], kind: str = "") -> list[str]:
    """Inputs may be huge, and a comparison within a tolerance takes several times their memory."""
    return [
        name
        for name, x in others.items()
        if name.startswith(kind) and not are_equal(some.get(name), x)
    ]


def _are_close(some: dict[str, Any], others: dict[str, Any], tolerance: float) -> bool:
    """Compares only the floats, and those as doubles."""
    return all(
        torch.allclose(x.double(), others[name].double(), tolerance, tolerance, equal_nan=True)
        for name, x in some.items()
        if torch.is_tensor(x) and x.is_floating_point() and name in others
    )


def _differ(got: dict[str, Any], eager: dict[str, Any], kind: str, tolerance: float) -> bool:
    names = _changed(got, eager, kind)
    ours, theirs = ([values.get(name) for name in names] for values in (got, eager))
    try:
        torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=tolerance, equal_nan=True)
    except AssertionError:
        return True
    return False


def fair_test(graph: tuple[Any, Any, bool], got: dict[str, Any], least: float) -> Json | None:
    """The values to compare and the tolerance, as a FairTest of harness/base/repro.hpp.

    The test is fair if it fails now, and would pass once the bug is fixed: eager's own rounding is
    well within the tolerance, and it leaves nothing undefined. `graph` is as for observe_poisoned.
    """
    forward, make_inputs, backward = graph
    try:
        inputs = make_inputs()
        versions = [getattr(x, "_version", 0) for x in inputs]
        eager = comparison.observe(forward, inputs, backward)
        wide, poisoned = comparison.observe_in_fp64(*graph), comparison.observe_poisoned(*graph)
        if poisoned and _differ(poisoned, eager, "", least):
            return None
        writes = versions != [getattr(x, "_version", 0) for x in inputs]
        if not writes:
            wide = {name: x for name, x in wide.items() if not name.startswith("input")}
        for tolerance in (t for t in (least, 0.01, 0.1) if t >= least):
            shown = [
                k for k in ("output", "input", "gradient") if _differ(got, eager, k, tolerance)
            ]
            if shown and _are_close(eager, wide, tolerance / 3):
                what = "inputs" if writes or "input" in shown else f"{shown[0]}s"
                return {"what": what, "tolerance": tolerance}
    except Exception:
        pass
    return None
