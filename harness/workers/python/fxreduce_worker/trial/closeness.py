"""Says how close results that passed were to eager's."""

import contextlib
from typing import Any

import torch


def largest_difference(got: dict[str, Any], eager: dict[str, Any]) -> float:
    """Among the elements that are finite on both sides."""
    largest = 0.0
    for name in got.keys() & eager.keys():
        ours, theirs = got[name], eager[name]
        if torch.is_tensor(ours) and torch.is_tensor(theirs) and ours.numel():
            with contextlib.suppress(RuntimeError), torch.no_grad():  # Not every dtype subtracts.
                wide = torch.promote_types(theirs.dtype, torch.float32)
                gaps = (ours.to(theirs.device, wide) - theirs.to(wide)).abs()
                largest = max(largest, float(gaps.nan_to_num(0, 0, 0).max()))
    return largest


def evidence(got: dict[str, Any], eager: dict[str, Any]) -> str:
    count = sum(value is not None for name, value in eager.items() if not name.startswith("input"))
    results = "1 result" if count == 1 else f"{count} results"
    gap = largest_difference(got, eager)
    return f"1 call with {results} was compared with eager; the largest difference is {gap:.2g}"
