"""Says how close results that passed were to eager's."""

import contextlib
from collections.abc import Callable
from typing import Any

import torch

Seen = dict[str, Any]


def largest_difference(
    got: Seen, eager: Seen, tolerance: float, poisoned: Callable[[], Seen]
) -> float:
    """Among the elements that are finite on both sides, and that some op has written.

    `poisoned` gives what comparison.observe_poisoned does.
    """
    largest = 0.0
    for name in got.keys() & eager.keys():
        ours, theirs = got[name], eager[name]
        if torch.is_tensor(ours) and torch.is_tensor(theirs) and ours.numel():
            with contextlib.suppress(RuntimeError), torch.no_grad():  # Not every dtype subtracts.
                if ours.device == theirs.device and ours.equal(theirs):
                    continue
                wide = torch.promote_types(theirs.dtype, torch.float32)
                gaps = (ours.to(theirs.device, wide) - theirs.to(wide)).abs().nan_to_num(0, 0, 0)
                if gaps.max() > max(tolerance, largest) and name in poisoned():
                    gaps *= torch.isclose(poisoned()[name].to(wide), theirs.to(wide), 0.1, 0.1)
                largest = max(largest, float(gaps.max()))
    return largest


def evidence(eager: Seen, gap: float) -> str:
    count = sum(value is not None for name, value in eager.items() if not name.startswith("input"))
    results = "1 result" if count == 1 else f"{count} results"
    return f"1 call with {results} was compared with eager; the largest difference is {gap:.2g}"
