"""What compiled code may do differently by design: take time, and draw other random numbers.

If an uncompiled run that does the same fails a program's check, the compiler is not at fault.
"""

import datetime
import time
from collections.abc import Callable
from typing import Any

from ..base.patching import around
from ..eager import comparing
from .compilers import Compilation, Listener


class CallsTake(Listener):
    """To the program's clocks, each function's first call takes `seconds`, and later ones none."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._called: set[int] = set()
        self._shift = self._since = 0.0
        self._now = time.perf_counter
        for name in ("time", "perf_counter", "monotonic", "process_time"):
            around(time, name)(lambda read: read() + self._shift)
            around(time, f"{name}_ns")(lambda read: read() + int(self._shift * 1e9))
        shift: Callable[[], float] = lambda: self._shift  # noqa: E731

        class Shifted(datetime.datetime):
            @classmethod
            def now(cls, tz: Any = None) -> Any:
                return super().now(tz) + datetime.timedelta(seconds=shift())

        vars(datetime)["datetime"] = Shifted

    def enter(self, compilation: Compilation, args: Any, kwargs: Any) -> None:
        self._since = self._now()
        if id(compilation) not in self._called:
            self._called.add(id(compilation))
            self._shift += self._seconds

    def leave(self) -> None:
        self._shift -= self._now() - self._since


class OtherNumbers(Listener):
    """Each call that draws random numbers draws others than it would."""

    def enter(self, compilation: Compilation, args: Any, kwargs: Any) -> None:
        self._generators = comparing.generators()
        self._before = [generator.get_state() for generator in self._generators]
        for generator in self._generators:
            generator.manual_seed((generator.initial_seed() + 1) % (1 << 63))
        self._reseeded = comparing.random_state()

    def leave(self) -> None:
        if comparing.random_state() == self._reseeded:
            for generator, state in zip(self._generators, self._before):
                generator.set_state(state)
