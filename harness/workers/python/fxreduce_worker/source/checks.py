"""Writes into a program the check by which one of its calls differs from the uncompiled call."""

import ast
import dataclasses
import inspect
import sys
import traceback
from pathlib import Path
from typing import Any

import torch

from ..base import origins
from . import outline

# The line of a call in the script, and the column where it ends if this Python tells that.
Site = tuple[int, int | None] | None


def calling_site(script: Path) -> Site:
    """Nothing if the running call is made by other code than the script's."""
    stack = traceback.walk_stack(sys._getframe())
    frame, line = next(at for at in stack if origins.can_lift_file(at[0].f_code.co_filename))
    span = getattr(inspect.getframeinfo(frame, 0), "positions", None)
    return (line, span and span.end_col_offset) if frame.f_code.co_filename == str(script) else None


def tolerance_that_shows(got: Any, want: Any, least: float) -> float | None:
    """The widest, so that rounding cannot fail the check. Nothing unless they are floats."""
    if not all(isinstance(x, torch.Tensor | float) for x in (got, want)):
        return None
    for tolerance in (t for t in (0.1, 0.01) if t > least):
        try:
            torch.testing.assert_close(got, want, rtol=tolerance, atol=tolerance, equal_nan=True)
        except (AssertionError, TypeError):
            return tolerance
    return least


@dataclasses.dataclass
class Check:
    call: tuple[Any, Any, Any]  # The function or module, its arguments and its keywords.
    path: str  # Of what differs: `result:`, `module:` or `argument NAME:`, and the way into that.
    tolerance: float | None
    skipped: int  # How many earlier calls from the same place must not be checked.

    def programs(self, script: Path, site: Site) -> list[str]:
        """The script with the check, for each way to reach the uncompiled function."""
        own = "._orig_mod" if isinstance(self.call[0], torch.nn.Module) else ".__wrapped__"
        # A call with no effects needs no copy.
        copying = (False, True) if self.path.startswith("result:") else (True,)
        forms = [(way, copies) for way in (own, "") for copies in copying]
        return [self._program(script, site, *form) for form in forms] if site else []

    def _program(self, script: Path, site: tuple[int, int | None], way: str, copies: bool) -> str:
        tree = ast.parse(script.read_bytes())
        calls = [n for n in ast.walk(tree) if isinstance(n, ast.Call) and n.lineno == site[0]]
        call = next((n for n in calls if n.end_col_offset == site[1]), calls[0])
        is_starred = any(isinstance(node, ast.Starred) for node in call.args)
        keywords = [word.arg or "" for word in call.keywords]
        helper = self._helper(
            len(self.call[1] if is_starred else call.args),
            keywords if all(keywords) else [*self.call[2]],
            way,
            copies,
        )
        call.func, call.args = ast.Name("compared", ast.Load()), [call.func, *call.args]
        at = next(at for at, node in enumerate(tree.body) if (node.end_lineno or 0) >= site[0])
        tree.body[at:at] = ast.parse(helper).body
        return outline.normal_form(tree)

    def _helper(self, count: int, keywords: list[str], way: str, copies: bool) -> str:
        keys = [*map(str, range(count)), *keywords]
        ours = [f"x{key}" if key.isdigit() else key for key in keys]
        root, _, inside = self.path.partition(":")
        theirs = [f"{name}_copy" for name in ours] if copies else ours

        def passing(names: list[str]) -> str:
            pairs = zip(keys, names)
            return ", ".join(name if key.isdigit() else f"{key}={name}" for key, name in pairs)

        sides = {"result": ("got", "want"), "module": (f"compiled{way}", "plain")}
        sides |= {f"argument {key}": pair for key, pair in zip(keys, zip(ours, theirs))}
        got, want = (side + inside for side in sides.get(root, sides["result"]))
        lines = []
        if self.skipped:
            lines += [f"if next(turns) < {self.skipped}: return compiled({passing(ours)})"]
        if copies:
            copied = ", ".join([f"compiled{way}", *ours])
            lines += [f"{', '.join(['plain', *theirs])} = copy.deepcopy(({copied}))"]
        else:
            lines += [f"plain = compiled{way}"]
        plain = "plain" if way else "torch.compiler.set_stance('force_eager')(plain)"
        limits = f"rtol={self.tolerance}, atol={self.tolerance}, equal_nan=True"
        lines += [
            f"want = {plain}({passing(theirs)})",
            f"got = compiled({passing(ours)})",
            f"torch.testing.assert_close({got}, {want}, {limits})"
            if self.tolerance
            else f"assert {got} == {want}",
            "return got",
        ]
        opening = "import copy, itertools, torch\nturns = itertools.count()\n"
        body = "".join(f"    {line}\n" for line in lines)
        return f"{opening}def compared({', '.join(['compiled', *ours])}):\n{body}"
