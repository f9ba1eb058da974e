"""A compile that takes far more processor time than the size of its graph explains."""

from ..base.protocol import Json
from .compiles import Compile, Symptom

# Seconds for any graph, for each of its ops, and for the imports of a process's first compile.
_WITH_INDUCTOR, _WITHOUT = (2.5, 0.12, 8), (1, 0.04, 2)
# Processor time varies by less than this from run to run.
_NOISE = 1.5


class SlowCompile(Symptom):
    pass


def find(facts: Compile) -> Json | None:
    base, each, imports = _WITH_INDUCTOR if facts.backend == "inductor" else _WITHOUT
    allowed = base + each * facts.ops + imports * facts.is_first
    if facts.seconds <= allowed:
        return None
    # Timers nest, so the least of those that hold much of the time is the innermost.
    holding = {name: x for name, x in facts.timers.items() if x > max(facts.timers.values()) / 3}
    timer = min(holding, key=holding.__getitem__, default="tracing")
    return {
        "reason": "slow for its size",
        "message": f'{facts.seconds:.1f} s for {facts.ops} ops, much of that in "{timer}"',
        "is_open": facts.seconds < _NOISE * allowed,
        "allowance": [base, each],
        "under_inductor": facts.backend == "inductor",
    }
