"""Seeded random cudagraph scenarios, in which every step is valid."""

import json
import random

HEADER = """\
inputs:
  x: [8, 8]
parameters:
  w: [8, 8]
graphs:
  cube: |
    def cube(a):
        return a.sin() * a
  mix: |
    def mix(a, b):
        return (a @ b).tanh(), a - b
  with_view: |
    def with_view(a, b):
        return a.cos() + b, b.T
  cached_table: |
    def cached_table(a):
        return a * cached(a.cos())
"""
# Arguments and outputs.
GRAPHS = {"cube": (1, 1), "mix": (2, 2), "with_view": (2, 2), "cached_table": (1, 1)}
ALIASES = ["detach", "view", "slice", "data", "contiguous", "dlpack"]


def random_steps(rng, count, grad):
    steps, names = [], []

    def fresh():
        names.append(f"t{len(names)}")
        return names[-1]

    def recent(*others):
        return rng.choice([*names[-3:], *others])

    while len(steps) < count:
        kind = rng.choices(
            ["call", "alias", "copy", "read", "mark", "train"], [5, 2, 3, 4, 1, grad]
        )[0]
        if kind == "call" or not names:
            graph = rng.choices(list(GRAPHS), [6, 4, 4, 1])[0]
            args = [recent("x", "x", "x", "x", "w", "w") for _ in range(GRAPHS[graph][0])]
            steps.append(
                {"call": graph, "args": args, "out": [fresh() for _ in range(GRAPHS[graph][1])]}
            )
        elif kind == "train":
            steps.append({"call": "mix", "args": ["x", "w"], "out": [fresh()]})
            steps.append({"backward": names.pop()})
        elif kind in ("alias", "copy"):
            how = rng.choice(ALIASES if kind == "alias" else ["clone", "add_zero"])
            steps.append({kind: recent(), "as": fresh(), "how": how})
        else:
            steps.append("mark_step" if kind == "mark" else {"read": recent()})
    return steps


def random_scenario(seed, count=None):
    rng = random.Random(seed)
    grad = rng.random() < 0.3
    steps = random_steps(rng, count or rng.randint(4, 12), grad)
    lines = "".join(f"  - {json.dumps(step)}\n" for step in steps)
    return f"grad: {json.dumps(grad)}\n{HEADER}steps:\n{lines}"
