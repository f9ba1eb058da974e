"""Counts the occurrences of every symptom. harness/trial/occurrences.hpp is the other side."""

import linecache
import sys
import traceback
from typing import Any

from ..base import errors, origins
from ..base.protocol import Json
from . import graph_breaks, recompiles, slow_compile
from .compiles import Compile

# The name to --for, what finds it in a compile, and the error that a trial then ends with.
SYMPTOMS = {
    "graph-breaks": (graph_breaks.find, graph_breaks.GraphBreak),
    "recompiles": (recompiles.find, recompiles.Recompile),
    "slow-compile": (slow_compile.find, slow_compile.SlowCompile),
}

_MOST_OCCURRENCES = 200
# A symptom that needs history has shown itself by then, so later calls are not remembered.
_TELLING_COUNT = 2


class Log:
    def __init__(self) -> None:
        self.compiles, self.graphs, self.seconds = 0, 0, 0.0
        self._found: dict[Any, Json] = {}

    def occurrences(self) -> list[Json]:
        return [*self._found.values()]

    def add(self, facts: Compile, **call: Any) -> list[Json]:
        """Returns the occurrences that it is one of. `call` has its `snapshot` and `call`."""
        self.compiles += facts.was_traced
        self.graphs += facts.ops > 0
        self.seconds += facts.seconds
        found = ((name, find(facts)) for name, (find, _) in SYMPTOMS.items())
        return [self._count(name, one | call, facts) for name, one in found if one]

    def _count(self, symptom: str, found: Json, facts: Compile) -> Json:
        file, line = facts.code.co_filename, facts.code.co_firstlineno
        start = file, line, facts.code.co_name, linecache.getline(file, line).strip()
        stack = found.get("stack") or [start]
        key = symptom, *stack[-1][:2], found["reason"], found.get("variable")
        known = self._found.get(key, {"symptom": symptom, "count": 0, "seconds": 0})
        if known["count"] < _TELLING_COUNT:
            places = traceback.walk_stack(sys._getframe())
            callers = [at for at in places if origins.can_lift_file(at[0].f_code.co_filename)]
            known |= found | {"stack": stack, "callers": errors.frames_of(callers[::-1])}
        known["count"] += 1
        known["seconds"] += facts.seconds
        known["falls_back"] = known.get("falls_back", False) or facts.falls_back
        if len(self._found) < _MOST_OCCURRENCES:
            self._found[key] = known
        return known
