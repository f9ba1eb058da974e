"""A place that Dynamo cannot trace, at which it ends a graph or gives a function up."""

from ..base.protocol import Json
from .compiles import Compile, Symptom


class GraphBreak(Symptom):
    pass


def find(facts: Compile) -> Json | None:
    if not facts.was_traced or not (facts.cut or facts.falls_back and facts.refusals):
        return None
    # Later refusals only say why Dynamo could not go on after the first.
    error = facts.refusals[0] if facts.refusals else None
    text = str(getattr(error, "msg", error)) if error else facts.cut.reason
    stack = getattr(error, "real_stack", None) or (facts.cut.user_stack if facts.cut else [])
    return {
        "reason": getattr(error, "gb_type", "") or text.partition("\n")[0],
        "message": text,
        "stack": [(f.filename, f.lineno or 0, f.name, f.line or "") for f in stack],
    }
