"""Runs fxreduce and PyTorch's minifier on the same launcher, one after the other, caches cold.

Each subject is the name of a bug in cases/bugs, or the path of a minifier_launcher.py. It prints
a Markdown table. The machine should be otherwise idle.
"""

import argparse
import dataclasses
import re
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from measure import BUGS, Timed, bug_program, fxreduce, timed


@dataclasses.dataclass
class Run:
    timed: Timed
    detail: str
    has_result: bool = True

    def __str__(self) -> str:
        over = "over " * self.timed.capped
        return f"{over}{self.timed.wall:.0f} s, {self.timed.cpu:.0f} CPU s, {self.detail}"


def make_launcher(subject: str, options: argparse.Namespace, folder: Path) -> Path | None:
    """Has PyTorch dump the bug at the level that suits it, as a user would."""
    if Path(subject).is_file():
        shutil.copytree(Path(subject).parent, folder / "dump", copy_function=shutil.copyfile)
        return folder / "dump" / Path(subject).name
    expected = (BUGS / subject / "case.yaml").read_text()
    level = "4" if "mismatch" in expected else "3" if "crash" in expected else "2"
    env = {"TORCHDYNAMO_REPRO_AFTER": "aot", "TORCHDYNAMO_REPRO_LEVEL": level}
    env |= {"TORCHINDUCTOR_FX_GRAPH_CACHE": "0", "TORCHINDUCTOR_AUTOGRAD_CACHE": "0"}
    program = bug_program(subject, options.layers, "--device", options.device)
    timed(*program, cap=300, cwd=folder, env=env)
    return next(folder.glob("**/minifier_launcher.py"), None)


def run_theirs(launcher: Path, folder: Path, signature: str, cap: float, *flags: str) -> Run:
    folder.mkdir()
    # The launcher would point Inductor back at the caches of the run that wrote it.
    text = re.sub(r".*(TORCHINDUCTOR|TRITON)_CACHE_DIR.*\n", "", launcher.read_text())
    (folder / "launcher.py").write_text(text)
    data = launcher.parent / "checkpoints"
    command = [sys.executable, "launcher.py", "minify", "--save-dir", data, *flags]
    run = timed(*command, cold=True, cap=cap, cwd=folder)
    repro = folder / "repro.py"
    if not repro.exists():
        return Run(run, "no result", has_result=run.capped)
    trials = "".join(f"{n} trials, " for n in re.findall(r"Made (\d+) queries", run.output)[-1:])
    after = fxreduce("run", repro, "--save-dir", data).json()
    same = "same bug" if after.get("signature") == signature else "not the same failure"
    return Run(run, f"{trials}{after.get('ops', '?')} ops, {same}")


def compare(launcher: Path, options: argparse.Namespace, folder: Path) -> tuple[list[str], float]:
    """The cells of a row, and the ratio for the last number of jobs; 0 if there is none."""
    first = fxreduce("run", launcher, cold=True)
    cells = []
    for jobs in options.jobs:
        out = folder / f"ours{jobs}"
        ours = fxreduce("minify", launcher, "-o", out, *(["-j", jobs] if jobs else []), cold=True)
        result = ours.json()
        if not result.get("verified"):
            return ["", "no verified repro"], 0
        verified = result["seconds_to_verified"]
        detail = f"{result['trials']} trials, {result['ops_after']} ops, {ours.own_peak_mb:.0f} MB"
        cells.append(f"**{verified:.1f} s**; in all {Run(ours, detail)}")
    floor = first.wall + timed(sys.executable, out / "repro.py", cold=True).wall
    cells.insert(0, f"{floor:.0f} s")
    if not options.cap:
        return cells, 0
    signature = first.json()["signature"]
    isolated = run_theirs(launcher, folder / "isolated", signature, options.cap)
    # Where it is slower than fxreduce in all, how much slower matters little.
    cap = min(options.cap, max(100, 1.5 * ours.wall))
    in_process = run_theirs(launcher, folder / "in_process", signature, cap, "--no-isolate")
    ratio = isolated.timed.wall / verified * isolated.has_result
    shown = f"{'over ' * isolated.timed.capped}{ratio:.1f}" if ratio else ""
    return [*cells, str(isolated), str(in_process), shown], ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="+")
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--cap", type=float, default=1200, help="for PyTorch's; 0 leaves it out")
    parser.add_argument("--jobs", type=int, nargs="+", default=[0], help="0: one for each core")
    options = parser.parse_args()

    columns = ["bug", "floor", *(f"fxreduce -j {j}" if j else "fxreduce" for j in options.jobs)]
    columns += ["PyTorch", "`--no-isolate`", "ratio"] if options.cap else []
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    ratios = []
    for subject in options.subjects:
        with tempfile.TemporaryDirectory() as folder:
            launcher = make_launcher(subject, options, Path(folder))
            cells, ratio = ["", "PyTorch wrote no launcher"], 0.0
            if launcher:
                cells, ratio = compare(launcher, options, Path(folder))
        print("|", " | ".join([subject, *cells]), "|", flush=True)
        ratios += [ratio] if ratio else []
    if ratios:
        print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.1f} over {len(ratios)} bugs")


if __name__ == "__main__":
    main()
