"""How the time to read an input grows with its size: each kind at one size and at ten times that.

Usage: scaling.py [FXREDUCE]. Exits with 1 if any kind takes over twelve times as long.
"""

import json
import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

Command = list[str | Path]
MOST_GROWTH = 12
RUNS = 5
SCENARIO = (
    "grad: true\nrounds: 1\ninputs:\n  x: [2]\nparameters:\n  w: [2]\n"
    "graphs:\n  f: |\n    def f(x):\n        return x.sin()\nsteps:\n"
)


def each(template: str, count: int) -> str:
    """`{0}` counts from 1, and `{1}` from 0."""
    return "".join(template.format(i + 1, i) for i in range(count))


def show(path: Path, text: str) -> Command:
    path.write_text(text)
    return ["show", path]


def check(folder: Path, steps: str) -> Command:
    (folder / "scenario.yaml").write_text(SCENARIO + steps)
    return ["check", "--runtime", "model", folder / "scenario.yaml"]


def chain(count: int) -> str:
    calls = each("        v{0} = torch.ops.aten.sin.default(v{1});  v{1} = None\n", count)
    return (
        'class Repro(torch.nn.Module):\n    def forward(self, v0: "f32[2]"):\n'
        f"{calls}        return (v{count},)\n"
    )


def many_inputs(count: int) -> str:
    loads = "    buf{0} = reader.storage(None, 4*s{0})\n    reader.tensor(buf{0}, (s{0},))\n"
    return (
        f"class Repro(torch.nn.Module):\n    def forward(self, {each('x{0}, ', count)}):\n"
        f"        return ({each('x{0}, ', count)})\ndef load_args(reader):\n{each(loads, count)}"
    )


def sub_graphs(count: int) -> str:
    body = chain(20).replace("Repro", "body{0}")
    held = each("        self.body{0} = body{0}()\n", count)
    root = chain(1).replace("    def forward", f"    def __init__(self):\n{held}    def forward")
    return each(body, count) + root


def trace_log(count: int) -> str:
    header = 'V1225 04:34:00.0 1 graph.py:1] {"artifact": {"name": "fx_graph_runnable"}}\n'
    return (header + "".join(f"\t{line}\n" for line in chain(20).splitlines())) * count


def archive(folder: Path, count: int) -> Command:
    def value(number: int) -> dict[str, object]:
        return {"as_tensor": {"name": f"v{number}"}}

    meta = {"dtype": 7, "device": {"type": "cpu"}, "sizes": [], "strides": []}
    nodes = [
        {
            "target": "torch.ops.aten.sin.default",
            "inputs": [{"name": "self", "arg": value(i)}],
            "outputs": [value(i + 1)],
        }
        for i in range(count)
    ]
    graph = {
        "inputs": [value(0)],
        "outputs": [value(count)],
        "nodes": nodes,
        "tensor_values": {"v0": meta | {"storage_offset": {"as_int": 0}}},
    }
    module = {"graph_module": {"graph": graph, "signature": {"input_specs": []}}}
    with zipfile.ZipFile(folder / "model.pt2", "w") as file:
        file.writestr("model/models/model.json", json.dumps(module))
        for number in range(count):
            file.writestr(f"model/extra/{number}", "")
    return ["show", folder / "model.pt2"]


def config(folder: Path, count: int) -> Command:
    (folder / "config.yaml").write_text("torch_config:\n" + each("  inductor.k{0}: 1\n", count))
    return [*show(folder / "g.py", chain(1)), "--config", folder / "config.yaml"]


CALL = "- {{call: f, args: [x], out: [y{0}]}}\n"
KINDS: dict[str, tuple[int, Callable[[Path, int], Command]]] = {
    "script, ops": (50000, lambda d, n: show(d / "g.py", chain(n))),
    "script, inputs": (10000, lambda d, n: show(d / "g.py", many_inputs(n))),
    "script, sub-graphs": (400, lambda d, n: show(d / "g.py", sub_graphs(n))),
    "script, variables": (20000, lambda d, n: show(d / "g.py", each("k{0} = 1\n", n) + chain(1))),
    "report, fenced scripts": (1000, lambda d, n: show(d / "g.md", f"```\n{chain(20)}```\n" * n)),
    "trace log, graphs": (1000, lambda d, n: show(d / "g.log", trace_log(n))),
    "archive, ops and entries": (10000, archive),
    "config, settings": (10000, config),
    "scenario, healthy calls": (4000, lambda d, n: check(d, each(CALL + "- read: y{0}\n", n))),
    "scenario, stale reads": (
        3000,
        lambda d, n: check(d, each(CALL, n) + each("- read: y{0}\n", n)),
    ),
    "scenario, loops": (
        2000,
        lambda d, n: check(d, each("- repeat: 2\n  steps:\n  " + CALL, n) + "- read: y1\n"),
    ),
    "scenario, calls in one backward pass": (
        6000,
        lambda d, n: check(
            d,
            "- {keep: w, as: y}\n" + "- {call: f, args: [y], out: [y]}\n" * n + "- backward: y\n",
        ),
    ),
}


def seconds(command: Command) -> float:
    """The least processor time of a few runs."""
    times = []
    for _ in range(RUNS):
        child = subprocess.Popen([*command, "--json"], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in (0, 1):
            raise SystemExit(f"{command} exited with {child.returncode}")
        times.append(usage.ru_utime + usage.ru_stime)
    return min(times)


def main() -> int:
    fxreduce = sys.argv[1] if len(sys.argv) > 1 else Path(sys.executable).parent / "fxreduce"
    print("| input | size | seconds | at ten times the size | ratio |\n|---|---|---|---|---|")
    worst = 0.0
    for name, (size, make) in KINDS.items():
        with tempfile.TemporaryDirectory() as folder:
            small, large = (seconds([fxreduce, *make(Path(folder), n)]) for n in (size, 10 * size))
        print(
            f"| {name} | {size:,} | {small:.3f} | {large:.2f} | {large / small:.1f} |", flush=True
        )
        worst = max(worst, large / small)
    return int(worst > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
