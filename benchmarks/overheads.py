"""Measures the costs that have targets, each as a ratio within one run. Name those to run."""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from time import monotonic

from graphs import chain, stack
from measure import BUGS, FXREDUCE, ROOT, Timed, bug_program, fxreduce, timed


def read_times(folder: Path, graph: Callable[[int], str]) -> str:
    paths = [folder / f"{ops}.py" for ops in (8, 10_000, 100_000)]
    for path in paths:
        path.write_text(graph(int(path.stem)))
    rounds = [[fxreduce("show", path).wall for path in paths] for _ in range(21)]
    start, small, large = map(statistics.median, zip(*rounds))
    return (
        f"start-up {start:.3f} s, 10,000 ops {small:.3f} s, 100,000 ops {large:.3f} s: "
        f"{large / small:.1f} times"
    )


def reading(folder: Path) -> str:
    layers = read_times(folder, lambda ops: stack(ops // 8, 32))
    return f"\n  chain: {read_times(folder, chain)}\n  layers: {layers}"


def compare(plain: list[object], wrapped: list[object]) -> str:
    """Both find the program's caches warm, which is the harder case for the wrapper."""
    timed(*plain), timed(*wrapped)
    # They take turns, since a machine's speed drifts.
    pairs = [(timed(*plain).wall, timed(*wrapped).wall) for _ in range(5)]
    alone, watched = map(min, zip(*pairs))
    return f"{alone:.1f} s alone, {watched:.1f} s under fxreduce: {watched / alone:.2f} times"


def capture(folder: Path) -> str:
    # This bug is fixed in the pinned torch, so the run is healthy.
    program = bug_program("local_buffer_undersized", 48)
    return compare(program, [FXREDUCE, "capture", "-o", folder, "--", *program])


def check(_folder: Path) -> str:
    program: list[object] = [sys.executable, ROOT / "cases/cudagraph/app.py", "training", 5000]
    return compare(program, [FXREDUCE, "check", "--", *program])


def libtorch(folder: Path) -> str:
    """Minifies a failure of eager itself, and reads the trials' times from the journal."""
    failing = chain(40).replace("add.Tensor(x20, 20)", "view.default(x20, [3])")
    (folder / "g.py").write_text(failing)
    fxreduce("minify", folder / "g.py", "-o", folder, "--backend", "libtorch", "-j", 1)
    lines = (folder / "journal.jsonl").read_text().splitlines()[1:]
    seconds = [json.loads(line)["seconds"] for line in lines]
    return f"median {1000 * statistics.median(seconds):.1f} ms over {len(seconds)} trials"


def suite(_folder: Path) -> str:
    scripts = [path for path in BUGS.glob("*/repro.py") if "hang" not in path.parent.name]
    cases = [path.with_name("case.yaml") for path in scripts]
    ours = min(fxreduce("suite", *cases, "-j", 2).wall for _ in range(2))
    start = monotonic()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda p: subprocess.run([sys.executable, p], capture_output=True), scripts))
    fresh = monotonic() - start
    return f"{len(cases)} cases: {ours:.1f} s, or {fresh:.1f} s fresh: {fresh / ours:.1f} times"


def memory(run: Timed) -> str:
    return f"{run.own_peak_mb:.1f} MB in fxreduce, {run.all_peak_mb:.0f} MB in all"


def suite_memory(folder: Path) -> str:
    (folder / "g.py").write_text(chain(3))
    lines = []
    for count in (100, 1000):
        for i in range(count):
            (folder / f"{i}.case.yaml").write_text("input: g.py\nsettings: {backend: eager}\n")
        run = fxreduce("suite", folder, "-o", folder / "out")
        lines.append(f"\n  {run.json()['counts']['PASS']} cases passed, {memory(run)}")
    return "".join(lines)


def triage_memory(folder: Path) -> str:
    tests = [ROOT / "tests/fixtures/programs/three_bugs_tests.py", "-k", "pick", "--tb=no"]
    lines = []
    for copies in ("3", "30"):
        words = ["--all", "--json", "-o", folder / copies, "--", sys.executable, "-m", "pytest"]
        run = timed(FXREDUCE, "minify", *words, *tests, cwd=folder, env={"COPIES": copies})
        found = f"{len(run.json()['failures'])} failures, {len(run.json()['bugs'])} bug"
        lines.append(f"\n  {found}, {run.wall:.0f} s, {memory(run)}")
    return "".join(lines)


def minify_stack(folder: Path, layers: int, width: int) -> str:
    (folder / "g.py").write_text(stack(layers, width))
    run = fxreduce("minify", folder / "g.py", "-o", folder / "out")
    result = run.json()
    return (
        f"\n  {result['ops_before']} -> {result['ops_after']} ops, {result['trials']} trials, "
        f"{run.wall:.1f} s, {memory(run)}"
    )


def scale(folder: Path) -> str:
    return "".join(minify_stack(folder, layers, 32) for layers in (2, 250, 2500))


def weights(folder: Path) -> str:
    """The same graph with 64 KiB of weights, and with 4 GiB."""
    return "".join(minify_stack(folder, 16, width) for width in (32, 8192))


def main() -> None:
    growth = (suite_memory, triage_memory, scale, weights)
    for measure in (reading, capture, check, libtorch, suite, *growth):
        if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                print(f"{measure.__name__}: {measure(Path(folder))}", flush=True)


if __name__ == "__main__":
    main()
