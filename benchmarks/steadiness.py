"""Checks, on real processes, that chance does not change a result. Name the checks to run."""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from graphs import chain
from measure import FXREDUCE, bug_program, fxreduce

DETERMINISTIC = (
    "scalar_constant_cumsum",
    "padded_int_division_lanes",
    "float_remainder_vector_path",
    "softmax_mutated_mask_keyerror",
)
QUICK = ["--explain-budget", "0"]


def same(folder: Path) -> str:
    """Each bug is buried under two seeds, and reduced with -j 1 under one and -j 4 under both."""
    lines = []
    for name in DETERMINISTIC:
        scripts = []
        for seed, jobs in ((0, 1), (0, 4), (1, 4)):
            out = folder / f"{name}-{seed}-{jobs}"
            program = bug_program(name, 2, "--seed", seed)
            fxreduce("minify", "-o", out, "-j", jobs, "--accuracy", *QUICK, "--", *program)
            scripts.append((out / "repro.py").read_text())
        by_jobs, by_seed = ("the same" if s == scripts[1] else "DIFFERENT" for s in scripts[::2])
        lines.append(f"\n  {name}: {by_jobs} for both -j, {by_seed} for both seeds")
    return "".join(lines)


def flaky(folder: Path) -> str:
    minimal = 0
    for seed in range(10):
        at = random.Random(seed).randrange(40)
        graph = chain(40).replace(f"aten.add.Tensor(x{at}, {at})", f"flaky.op.default(x{at})")
        (folder / "g.py").write_text(graph)
        flags = ["--import", Path(__file__).with_name("flaky_op.py"), "--simplify", "false"]
        result = fxreduce("minify", folder / "g.py", "-o", folder, "--seed", seed, *flags).json()
        minimal += result["ops_after"] == 1 and result["verified"]
    return f"{minimal} of 10 attempts reached the one op at fault, verified"


def journal_keys(folder: Path) -> list[str]:
    path = folder / "journal.jsonl"
    lines = path.read_text().splitlines()[1:] if path.exists() else []
    return [json.loads(line)["key"] for line in lines if line.endswith("}")]


def kills(folder: Path) -> str:
    """Each kill comes a random moment after the journal has reached a random length."""
    program = bug_program("softmax_mutated_mask_keyerror", 2)
    bundle, whole, killed = (folder / name for name in ("bundle", "whole", "killed"))
    fxreduce("capture", "-o", bundle, "--", *program)
    trials = fxreduce("minify", bundle, "-o", whole, *QUICK).json()["trials"]
    chance = random.Random(0)
    command = [FXREDUCE, "minify", str(bundle), "-o", str(killed), "--resume", *QUICK]
    landed = 0
    for point in sorted(chance.sample(range(trials * 3 // 4), 20)):
        process = subprocess.Popen(
            [*command, "--python", sys.executable],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        while len(journal_keys(killed)) < point and process.poll() is None:
            time.sleep(0.01)
        time.sleep(chance.uniform(0, 0.2))
        process.kill()
        landed += process.wait() < 0
    fxreduce(*command[1:])
    keys = journal_keys(killed)
    equal = (whole / "repro.py").read_text() == (killed / "repro.py").read_text()
    outcome = "the same" if equal else "A DIFFERENT"
    return f"{landed} kills: {outcome} repro.py, {len(keys) - len(set(keys))} trials repeated"


def main() -> None:
    for check in (same, flaky, kills):
        if check.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                print(f"{check.__name__}: {check(Path(folder))}", flush=True)


if __name__ == "__main__":
    main()
