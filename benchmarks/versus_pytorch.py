"""Runs fxreduce and PyTorch's minifier on the same launcher, one after the other, caches cold.

Each subject is the name of a bug in cases/bugs, or the path of a minifier_launcher.py. It prints
a Markdown table. The machine should be otherwise idle.
"""

import argparse
import re
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from measure import BUGS, Timed, bug_program, fxreduce, timed


def make_launcher(subject: str, layers: int, folder: Path) -> Path | None:
    """Has PyTorch dump the bug at the level that suits it, as a user would."""
    if Path(subject).is_file():
        shutil.copytree(Path(subject).parent, folder / "dump", copy_function=shutil.copyfile)
        return folder / "dump" / Path(subject).name
    expected = (BUGS / subject / "case.yaml").read_text()
    level = "4" if "mismatch" in expected else "3" if "crash" in expected else "2"
    env = {"TORCHDYNAMO_REPRO_AFTER": "aot", "TORCHDYNAMO_REPRO_LEVEL": level}
    env |= {"TORCHINDUCTOR_FX_GRAPH_CACHE": "0", "TORCHINDUCTOR_AUTOGRAD_CACHE": "0"}
    timed(*bug_program(subject, layers), cap=300, cwd=folder, env=env)
    return next(folder.glob("**/minifier_launcher.py"), None)


def run_theirs(launcher: Path, folder: Path, cap: float, *flags: str) -> tuple[Timed, str]:
    """Returns the timing, and the trials, ops left and sameness of the bug."""
    folder.mkdir()
    # The launcher would point Inductor back at the cache of the run that wrote it.
    text = re.sub(r".*TORCHINDUCTOR_CACHE_DIR.*\n", "", launcher.read_text())
    (folder / "launcher.py").write_text(text)
    data = launcher.parent / "checkpoints"
    command = [sys.executable, "launcher.py", "minify", "--save-dir", data, *flags]
    run = timed(*command, cold=True, cap=cap, cwd=folder)
    repro = folder / "repro.py"
    if not repro.exists():
        return run, "no result"
    trials = "".join(re.findall(r"Made (\d+) queries", run.output)[-1:]) or "?"
    before, after = (fxreduce("run", p, "--save-dir", data).json() for p in (launcher, repro))
    same = "same bug" if before["signature"] == after["signature"] else "ANOTHER BUG"
    return run, f"{trials} trials, {after['ops']} ops, {same}"


def describe(run: Timed, detail: str) -> str:
    return f"{'over ' * run.capped}{run.wall:.0f} s, {run.cpu:.0f} CPU s, {detail}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="+")
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--cap", type=float, default=1200, help="seconds for PyTorch's minifier")
    parser.add_argument("--jobs", default="0", help="for fxreduce; 0 is one for each core")
    options = parser.parse_args()
    jobs = [] if options.jobs == "0" else ["-j", options.jobs]

    print("| bug | floor | fxreduce | to a verified repro | PyTorch | --no-isolate | ratio |")
    print("|---|---|---|---|---|---|---|")
    ratios = []
    for subject in options.subjects:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            launcher = make_launcher(subject, options.layers, folder)
            if launcher is None:
                print(f"| {subject} | | | | wrote no launcher | | |", flush=True)
                continue
            ours = fxreduce("minify", launcher, "-o", folder / "ours", *jobs, cold=True)
            result = ours.json()
            if not result["verified"]:
                print(f"| {subject} | | no verified repro | | | | |", flush=True)
                continue
            floor = fxreduce("run", launcher, cold=True).wall
            floor += timed(sys.executable, folder / "ours/repro.py", cold=True).wall
            isolated = run_theirs(launcher, folder / "isolated", options.cap)
            in_process = run_theirs(launcher, folder / "in_process", options.cap, "--no-isolate")
        verified = result["seconds_to_verified"]
        ratio = isolated[0].wall / verified
        ratios += [ratio] * (isolated[1] != "no result")
        detail = f"{result['trials']} trials, {result['ops_after']} ops, {ours.own_peak_mb:.0f} MB"
        cells = [subject, f"{floor:.0f} s", describe(ours, detail), f"{verified:.0f} s"]
        cells += [describe(*isolated), describe(*in_process)]
        print("|", " | ".join(cells), f"| {'over ' * isolated[0].capped}{ratio:.1f} |", flush=True)
    if ratios:
        print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.1f} over {len(ratios)} bugs")


if __name__ == "__main__":
    main()
