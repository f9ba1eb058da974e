"""Runs fxreduce and PyTorch's minifier on the same launcher, one after the other, caches cold.

Each subject is the name of a bug in cases/bugs, or the path of a minifier_launcher.py. It prints
a Markdown table. The machine should be otherwise idle.
"""

import argparse
import dataclasses
import json
import re
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from measure import BUGS, bug_program, fxreduce, timed


@dataclasses.dataclass
class Theirs:
    seconds: float
    capped: bool
    result: str  # empty if it has left none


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


def without_caches(launcher: Path, folder: Path) -> Path:
    """The launcher would point Inductor back at the caches of the run that wrote it."""
    folder.mkdir()
    text = re.sub(r".*(TORCHINDUCTOR|TRITON)_CACHE_DIR.*\n", "", launcher.read_text())
    (folder / "launcher.py").write_text(text)
    return folder / "launcher.py"


def describe_their_result(folder: Path, output: str, data: Path, signature: str) -> str:
    if not (folder / "repro.py").exists():
        return ""
    trials = "".join(f"{n} trials, " for n in re.findall(r"Made (\d+) queries", output)[-1:])
    after = fxreduce("run", folder / "repro.py", "--save-dir", data).json()
    same = "" if after.get("signature") == signature else ", not the same failure"
    return f"{trials}{after.get('ops', '?')} ops{same}"


def run_theirs(launcher: Path, folder: Path, cap: float) -> Theirs:
    data = launcher.parent / "checkpoints"
    command = [sys.executable, without_caches(launcher, folder), "minify", "--save-dir", data]
    run = timed(*command, cold=True, cap=cap, cwd=folder)
    signature = fxreduce("run", launcher).json()["signature"]
    return Theirs(run.wall, run.capped, describe_their_result(folder, run.output, data, signature))


def kept_or_run(name: str, launcher: Path, options: argparse.Namespace, folder: Path) -> Theirs:
    kept = json.loads(options.keep.read_text()) if options.keep and options.keep.exists() else {}
    if name not in kept:
        kept[name] = dataclasses.asdict(run_theirs(launcher, folder / "theirs", options.cap))
    if options.keep:
        options.keep.write_text(json.dumps(kept, indent=1))
    return Theirs(**kept[name])


def compare(
    name: str, launcher: Path, options: argparse.Namespace, folder: Path
) -> tuple[list[str], float]:
    """The cells of a row, and the ratio for the last number of jobs; 0 if there is none."""
    plain = [without_caches(launcher, folder / "plain"), "run"]
    plain += ["--save-dir", launcher.parent / "checkpoints"]
    cells = [f"{timed(sys.executable, *plain, cold=True, cwd=folder).wall:.0f} s"]
    for jobs in options.jobs:
        out = folder / f"ours{jobs}"
        ours = fxreduce("minify", launcher, "-o", out, *(["-j", jobs] if jobs else []), cold=True)
        result = ours.json()
        if not result.get("verified"):
            return [*cells, "no verified repro"], 0
        cells.append(f"{result['seconds_to_verified']:.1f} s")
        cells.append(f"**{ours.wall:.1f} s**, {result['trials']} trials, {result['ops_after']} ops")
    if not options.cap:
        return cells, 0
    theirs = kept_or_run(name, launcher, options, folder)
    ratio = theirs.seconds / ours.wall if theirs.result or theirs.capped else 0
    over = "over " * theirs.capped
    cells.append(f"{over}{theirs.seconds:.0f} s, {theirs.result or 'no result'}")
    return [*cells, f"{over}{ratio:.1f}" if ratio else ""], ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="+")
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--cap", type=float, default=1200, help="for PyTorch's; 0 leaves it out")
    parser.add_argument("--jobs", type=int, nargs="+", default=[0], help="0: one for each core")
    parser.add_argument("--keep", type=Path, help="a file to keep PyTorch's results in, for reuse")
    options = parser.parse_args()

    columns = ["bug", "floor"]
    for jobs in options.jobs:
        columns += [f"{column}{f' -j {jobs}' * bool(jobs)}" for column in ("verified", "to exit")]
    columns += ["PyTorch", "ratio"] if options.cap else []
    print("|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    ratios = []
    for subject in options.subjects:
        with tempfile.TemporaryDirectory() as folder:
            launcher = make_launcher(subject, options, Path(folder))
            cells, ratio = ["", "PyTorch wrote no launcher"], 0.0
            if launcher:
                cells, ratio = compare(subject, launcher, options, Path(folder))
        print("|", " | ".join([subject, *cells]), "|", flush=True)
        ratios += [ratio] if ratio else []
    if ratios:
        print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.1f} over {len(ratios)} bugs")


if __name__ == "__main__":
    main()
