"""Compares each compiled call with an uncompiled copy of it: results, arguments and state.

That runs the user's code twice, so it is only done confined.
"""

import collections
import functools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from ..eager import comparing
from ..repro import comparison
from ..snapshot import copies, parts, saving, torch_objects
from . import checks, saved_call, tally
from .compilers import Compilation, Listener

Seen = dict[str, Any]

# Comparing takes this long, and then no longer than the program itself.
_FREE_SECONDS = 60


class LeftOutError(Exception):
    """Says why a call cannot be compared."""


def _seen(result: Any, target: Any, args: Any, kwargs: Any) -> Seen:
    roots = {"result": result, "module": target}
    roots |= {f"argument {name}": x for name, x in (dict(enumerate(args)) | kwargs).items()}
    found = {}
    for root, value in roots.items():
        for path, leaf in copies.leaves(value, f"{root}:"):
            is_array = type(leaf).__module__ == "numpy" and leaf.dtype.kind in "biufc"
            found[path] = torch.tensor(leaf.copy()) if is_array else leaf
    return found


def _make(target: Any, args: Any, kwargs: Any) -> Seen:
    return _seen(target(*args, **kwargs), target, args, kwargs)


def _observed_otherwise(saved: copies.SavedCall, how: Any) -> Seen:
    seen: list[Seen] = []

    def load() -> list[Any]:
        call = saved.load()
        if how is comparison.observe_in_fp64:
            saved_call.widen(saving.tensors_in(call))
        return [call]

    return seen[-1] if how(lambda call: seen.append(_make(*call)), load, False) else {}


def _are_close(one: Seen, other: Seen, tolerance: float) -> bool:
    return not saved_call.difference(one, other, lambda _: {"": None}, tolerance)


class WholeCalls(Listener):
    def __init__(self, script: Path, tolerance: float, end: Callable[[], object]) -> None:
        """`end` is called at the first call that differs."""
        self._script, self._tolerance, self._end = script, tolerance, end
        self._calls = self._last_left_out = 0
        self._started, self._spent = time.perf_counter(), 0.0
        self._saved: copies.SavedCall | None = None
        self._left_out: collections.Counter[str] = collections.Counter()
        self._turns: collections.Counter[Any] = collections.Counter()
        tally.found.update(compared=0, left_out=self._left_out)

    def _attempt(self, work: Callable[[], None]) -> None:
        started = time.perf_counter()
        parts.differences.clear()
        try:
            with torch.random.fork_rng(comparing.devices()):
                return work()
        except LeftOutError as error:
            self._left_out[str(error)] += 1
        except MemoryError:
            self._left_out["its tensors are too large to copy"] += 1
        except Exception as error:
            self._left_out[f"a copy of it raises {type(error).__name__}"] += 1
        finally:
            self._spent += time.perf_counter() - started
        self._last_left_out = self._calls

    def enter(self, compilation: Compilation, args: Any, kwargs: Any) -> None:
        self._calls += 1
        self._saved = None
        self._call = torch_objects.uncompiled(compilation.target), args, kwargs
        self._site = checks.calling_site(self._script)
        self._turns[self._site] += 1

        def save() -> None:
            if compilation.function != "torch.compile":
                raise LeftOutError("it is an export")
            if 2 * self._spent > 2 * _FREE_SECONDS + time.perf_counter() - self._started:
                raise LeftOutError("comparing had taken too long")
            self._saved = copies.SavedCall(*self._call)

        self._attempt(save)

    def returned(self, result: Any) -> None:
        if self._saved:
            self._attempt(functools.partial(self._compare, self._saved, result))
        if "call" in tally.found:
            self._end()

    def _compare(self, saved: copies.SavedCall, result: Any) -> None:
        got, state = _seen(result, *self._call), comparing.random_state()
        eager = _make(*saved.load())
        if comparing.random_state() != state:
            raise LeftOutError("it draws random numbers")
        if parts.differences:
            raise LeftOutError("it uses an object that could not be copied")
        wrong = None
        if not _are_close(got, eager, self._tolerance):
            if not _are_close(_make(*saved.load()), eager, self._tolerance / 10):
                raise LeftOutError("it gives other results each time")
            again = functools.cache(functools.partial(_observed_otherwise, saved))
            wrong = saved_call.difference(got, eager, again, self._tolerance)
        tally.found["compared"] += 1
        if not wrong:
            return
        path, problem = wrong
        check = checks.Check(
            self._call,
            path,
            checks.tolerance_that_shows(got.get(path), eager[path], self._tolerance),
            skipped=self._turns[self._site] - 1 if self._last_left_out else 0,
        )
        tally.found.update(call=self._calls, checked=check.programs(self._script, self._site))
        tally.wrong.append(f"{path.replace(':', '', 1)} {problem}")
