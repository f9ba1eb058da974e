"""Measures what FXREDUCE_RECORD costs a healthy trainer, beside the same trainer without it.

An argument says how often both are compiled.
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

# For each line of input it makes that many steps, and prints how long they took.
_TRAINER = """\
import sys, time, torch
from torch import nn
blocks = [nn.Sequential(nn.Linear(256, 256), nn.LayerNorm(256), nn.GELU()) for _ in range(4)]
net = nn.Sequential(*blocks, nn.Linear(256, 10))
model, optimizer = torch.compile(net), torch.optim.SGD(net.parameters(), lr=0.01)
x, y = torch.randn(448, 256), torch.randint(10, (448,))
for line in sys.stdin:
    start = time.perf_counter()
    for _ in range(int(line)):
        nn.functional.cross_entropy(model(x), y).backward()
        optimizer.step()
        optimizer.zero_grad()
    print((time.perf_counter() - start) / int(line), flush=True)
"""
_COMPILES, _TURNS, _STEPS = int(sys.argv[1]) if sys.argv[1:] else 3, 100, 10


def start(script: Path, cache: Path, record: Path | None) -> subprocess.Popen[str]:
    env = os.environ | {"TORCHINDUCTOR_CACHE_DIR": str(cache), "OMP_NUM_THREADS": "1"}
    env |= {"FXREDUCE_RECORD": str(record)} if record else {}
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, script], env=env, stdin=pipe, stdout=pipe, text=True)


def step_time(trainer: subprocess.Popen[str], steps: int) -> float:
    assert trainer.stdin and trainer.stdout
    print(steps, file=trainer.stdin, flush=True)
    return float(trainer.stdout.readline())


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def main() -> None:
    compiles: list[list[float]] = []
    steps: list[list[float]] = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "train.py").write_text(_TRAINER)
        for run in range(_COMPILES):
            record = folder / f"record{run}"
            pair = [
                start(folder / "train.py", folder / f"{run}{bool(r)}", r) for r in (None, record)
            ]
            # They take turns, and take turns to go first, since a machine's speed drifts.
            order = [1, -1][run % 2]
            compiles.append([step_time(trainer, 1) for trainer in pair[::order]][::order])
            step_time(pair[0], 3), step_time(pair[1], 3)
            early = size_of(record)
            for turn in range(_TURNS):
                order = [1, -1][turn % 2]
                steps.append([step_time(trainer, _STEPS) for trainer in pair[::order]][::order])
            sizes = early, size_of(record)
            for trainer in pair:
                trainer.communicate()
    for what, times, unit in (("first step, s", compiles, 1), ("later step, ms", steps, 1000)):
        plain, recorded = (unit * statistics.median(side) for side in zip(*times))
        ratio = statistics.median(b / a for a, b in times)
        print(f"{what}: {plain:.2f} alone, {recorded:.2f} recorded; median ratio {ratio:.3f}")
    print(f"the record: {sizes[0]:,} bytes after 4 steps, {sizes[1]:,} after {4 + _TURNS * _STEPS}")


if __name__ == "__main__":
    main()
