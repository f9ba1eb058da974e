"""Times `fxreduce minify -- python PROGRAM` from start to exit, with cold caches.

It prints a Markdown table. The machine should be otherwise idle.
"""

import argparse
import dataclasses
import math
import shutil
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import shrinkray_side
from measure import BUGS, FXREDUCE, Timed, fxreduce, timed

# The handler is lost only under Dynamo. https://github.com/pytorch/pytorch/issues/198192
_BUG = """\
def pick(x):
    try:
        return x.select(0, 9)
    except IndexError:
        return x.mean(0)
torch.compile(pick)({})
"""


@dataclasses.dataclass
class Minified:
    timed: Timed
    verified: float  # seconds; infinite if there is no verified repro
    lines: int | None
    has_workaround: bool
    making_safe: float  # seconds


def command_of(program: Path) -> list[object]:
    """A bug.py of cases/bugs is run through run_bug.py."""
    words = [BUGS / "run_bug.py", program, "--check"] if program.name == "bug.py" else [program]
    return [sys.executable, *words]


def name_of(program: Path) -> str:
    return f"`{program.parent.name if program.stem in ('repro', 'bug') else program.stem}`"


def minify(
    program: Path, *flags: object, cap: float = 3600, executable: str = FXREDUCE
) -> Minified:
    with tempfile.TemporaryDirectory() as folder:
        command = ["-o", f"{folder}/out", *flags, "--", *command_of(program)]
        run = fxreduce("minify", *command, cold=True, cap=cap, executable=executable)
        result = {} if run.capped else run.json()
    verified = result["seconds_to_verified"] if result.get("verified") else math.inf
    has_workaround, making_safe = bool(result.get("workaround")), result.get("seconds_making_safe")
    return Minified(run, verified, result.get("lines"), has_workaround, making_safe or 0)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def head(*columns: str) -> None:
    row(*columns)
    print("|---" * len(columns) + "|")


def against_floor(options: argparse.Namespace) -> None:
    head("program", "floor", "verified", "to exit", "lines", "workaround")
    ratios = []
    for program in options.programs:
        floor = timed(*command_of(program), cold=True).wall
        ours = minify(program, cap=options.cap)
        times = ours.verified, math.inf if ours.timed.capped else ours.timed.wall
        ratios.append([seconds / floor for seconds in times])
        cells = [f"{seconds:.0f} s ({seconds / floor:.1f})" for seconds in times]
        cells += [str(ours.lines), "yes" if ours.has_workaround else "no"]
        if ours.timed.capped:
            cells = ["", f"stopped at {options.cap:.0f} s", "", ""]
        row(name_of(program), f"{floor:.1f} s", *cells)
    verified, in_all = map(statistics.median, zip(*ratios))
    print(f"\nMedian times the floor: {verified:.1f} to a verified repro, {in_all:.1f} to exit")


def against_shrinkray(options: argparse.Namespace) -> None:
    head("program", "lines", "fxreduce", f"shrinkray, given {options.factor:g} times as long")
    for program in options.programs:
        ours = minify(program)
        theirs, lines = shrinkray_side.reduce(
            program, options.shrinkray, options.factor * ours.timed.wall
        )
        row(
            name_of(program),
            shrinkray_side.code_lines(program.read_text()),
            f"{ours.lines} lines in {ours.timed.wall:.0f} s",
            f"{lines} lines {'after' if theirs.capped else 'in'} {theirs.wall:.0f} s",
        )


def against_one_job(options: argparse.Namespace) -> None:
    head("program", "-j 1", f"-j {options.jobs}", "times as fast")
    for program in options.programs:
        one, many = (minify(program, "-j", jobs) for jobs in (1, options.jobs))
        cells = (f"{run.timed.wall:.0f} s, {run.lines} lines" for run in (one, many))
        row(name_of(program), *cells, f"{one.timed.wall / many.timed.wall:.1f}")


def against_other_build(options: argparse.Namespace) -> None:
    head("program", "floor", "the other build", "this build", "ratio", "making it safe")
    ratios, shares = [], []
    for at, program in enumerate(options.programs):
        flags = ["--timeout", 20] if program.parent.name.endswith("_hang") else []
        floor = timed(*command_of(program), cold=True, cap=20 if flags else 3600).wall
        # They take turns to go first, since a machine's speed drifts.
        builds = [options.other, FXREDUCE][:: -1 if at % 2 else 1]
        runs = {build: minify(program, *flags, executable=build) for build in builds}
        pair = runs[options.other], runs[FXREDUCE]
        ratios.append(pair[1].timed.wall / pair[0].timed.wall)
        cells = (
            f"{run.timed.wall:.0f} s, {run.lines if run.verified < math.inf else 'no'} lines"
            f"{', a patch' * run.has_workaround}"
            for run in pair
        )
        shares.append(pair[1].making_safe / (pair[1].timed.wall - pair[1].making_safe))
        row(
            name_of(program),
            f"{floor:.1f} s",
            *cells,
            f"{ratios[-1]:.2f}",
            f"{shares[-1]:.0%}",
        )
    print(f"\nMedian ratio of the times to exit: {statistics.median(ratios):.2f}")
    print(f"Median time that making it safe adds: {statistics.median(shares):.0%}")


def _card_and_disk_gib(*command: object, cap: float) -> tuple[Timed, float, float]:
    """The peaks of a cold run that writes to its working folder, on an otherwise idle machine."""
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
        before, card, disk = shutil.disk_usage(folder).used, 0.0, 0.0
        run = pool.submit(timed, *command, cold=True, cap=cap, cwd=Path(folder))
        while wait([run], 0.2).not_done:
            card = max(card, int(subprocess.check_output(query).split()[0]) / 2**10)
            disk = max(disk, (shutil.disk_usage(folder).used - before) / 2**30)
    return run.result(), card, disk


def gpu_memory(options: argparse.Namespace) -> None:
    head("run", "time", "card", "disk")
    program = [sys.executable, Path(options.command[0]).resolve(), *options.command[1:]]
    ours = [FXREDUCE, "minify", "-v", "--accuracy", "-o", "out", "--", *program]
    for name, command in ("the program", program), ("`minify --accuracy`", ours):
        run, card, disk = _card_and_disk_gib(*command, cap=options.cap)
        row(name, f"{'over ' * run.capped}{run.wall:.0f} s", f"{card:.1f} GiB", f"{disk:.1f} GiB")
    print(run.output, file=sys.stderr)


def slow_start(options: argparse.Namespace) -> None:
    work = f"import time\nuntil = time.time() + {options.seconds}\n"
    work += "while time.time() < until:\n    sum(range(100_000))\n"
    head("program", "verified", f"after {options.seconds} s of work", "later by", "lines")
    for program in options.programs:
        with tempfile.TemporaryDirectory() as folder:
            slowed = Path(folder, program.name)
            slowed.write_text(work + program.read_text())
            quick, slow = minify(program), minify(slowed)
        times = quick.verified, slow.verified, slow.verified - quick.verified
        row(name_of(program), *(f"{t:.0f} s" for t in times), f"{quick.lines}, {slow.lines}")


def long_script(statements: int) -> str:
    """Each statement needs an earlier one, and the bug in the middle needs the first half."""
    kinds = [
        "t{now} = t{last} * 0.5 + {now}",
        "def f{now}(x): return x.tanh() + t{last}",
        "seen.append(float(f{now}(t{now}).sum()))",
        "assert len(seen) == {now}",
    ]
    lines = [kinds[at % 4].format(now=at // 4 + 1, last=at // 4) for at in range(statements)]
    lines.insert(statements // 8 * 4, _BUG.format(f"t{statements // 8}"))
    return "\n".join(["import torch", "t0 = torch.ones(4, 8)", "seen = []", *lines, ""])


def growth(options: argparse.Namespace) -> None:
    head("statements", "verified", "to exit", "fxreduce", "in all", "lines")
    for statements in options.statements:
        with tempfile.TemporaryDirectory() as folder:
            program = Path(folder, "long.py")
            program.write_text(long_script(statements))
            ours = minify(program)
        run = ours.timed
        times = (f"{seconds:.0f} s" for seconds in (ours.verified, run.wall))
        sizes = (f"{megabytes:,.0f} MB" for megabytes in (run.own_peak_mb, run.all_peak_mb))
        row(f"{statements:,}", *times, *sizes, ours.lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)

    def command(
        name: str, about: str, run: object, programs: bool = True
    ) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=about)
        added.set_defaults(run=run)
        if programs:
            added.add_argument("programs", nargs="+", type=lambda path: Path(path).resolve())
        return added

    floor = command("floor", "beside one plain run of each program", against_floor)
    floor.add_argument("--cap", type=float, default=3600, help="a longer run counts as endless")
    versus = command("shrinkray", "beside shrinkray --no-llm", against_shrinkray)
    versus.add_argument("--shrinkray", default="shrinkray", help="its executable")
    versus.add_argument("--factor", type=float, default=10, help="its time, in times ours")
    jobs = command("jobs", "with one job and with many", against_one_job)
    jobs.add_argument("--jobs", type=int, default=8)
    builds = command("builds", "beside another build of fxreduce", against_other_build)
    builds.add_argument("--other", required=True, help="its executable")
    slow = command("slow-start", "with and without work before the first compile", slow_start)
    slow.add_argument("--seconds", type=int, default=60)
    sizes = command("growth", "on scripts of these lengths", growth, programs=False)
    sizes.add_argument("statements", nargs="*", type=int, default=[1_000, 10_000])
    memory = command("gpu-memory", "beside the program's own", gpu_memory, programs=False)
    memory.add_argument("--cap", type=float, default=3600, help="a longer run is stopped")
    memory.add_argument("command", nargs="+", help="a script and its arguments")
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
