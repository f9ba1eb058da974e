"""Triages PyTorch's own tests that fail under Dynamo, in one batch and one by one.

    python benchmarks/torch_tests.py TESTS KNOWN OUT [SAMPLE]

TESTS is the folder `test` of PyTorch's source, and KNOWN lists the names in its
dynamo_expected_failures. Of those in the files below, it takes each that fails under Dynamo and
passes without. Every SAMPLE-th is also given to a `minify` of its own. What is written to OUT is
lifted from PyTorch's tests.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from measure import FXREDUCE, timed

_FILES = (
    *("test_autograd.py", "functorch/test_eager_transforms.py", "functorch/test_vmap.py"),
    *("test_indexing.py", "test_mkldnn.py", "nn/test_packed_sequence.py"),
)
_UNDER_DYNAMO = {"PYTORCH_TEST_WITH_DYNAMO": "1"}


def failing(file: Path, names: list[str], env: dict[str, str]) -> set[str]:
    words = [sys.executable, file.name, *names]
    ran = subprocess.run(words, cwd=file.parent, env=os.environ | env, capture_output=True)
    return set(re.findall(r"^(?:ERROR|FAIL): .*\(__main__\.(.*?)\)", ran.stderr.decode(), re.M))


def chosen(file: Path, known: list[str]) -> list[str]:
    classes = set(re.findall(r"^class (\w+)", file.read_text(), re.M))
    names = [name for name in known if name.partition(".")[0].removesuffix("CPU") in classes]
    bad = sorted(failing(file, names, _UNDER_DYNAMO))
    return sorted(set(bad) - failing(file, bad, {})) if bad else []


def is_good(folder: Path, bug: dict[str, object]) -> bool:
    script = folder / str(bug["folder"]) / "repro.py"
    text = script.read_text() if script.exists() else "TestCase"
    is_plain = "TestCase" not in text and "torch.testing._internal" not in text
    return is_plain and bool(bug["verified"]) and int(str(bug["lines"])) <= 20


def main(tests: Path, known: Path, out: Path, sample: int) -> None:
    out.mkdir(parents=True, exist_ok=True)
    if not (out / "chosen.json").exists():
        found = {name: chosen(tests / name, known.read_text().split()) for name in _FILES}
        (out / "chosen.json").write_text(json.dumps(found))
    files = {
        tests / name: names for name, names in json.loads((out / "chosen.json").read_text()).items()
    }
    script = "; ".join(
        f"cd {shlex.quote(str(file.parent))}; {shlex.join([sys.executable, file.name, *names])}"
        for file, names in files.items()
    )
    minify = [FXREDUCE, "minify", "--json", "--python", sys.executable]
    batch = timed(*minify, "--all", "-o", out / "all", "--", "sh", "-c", script, env=_UNDER_DYNAMO)
    failures, bugs = batch.json()["failures"], batch.json()["bugs"]
    good = sum(len(bug["failures"]) for bug in bugs if is_good(out / "all", bug))
    blamed = sum(failure["status"] == "not the compiler's" for failure in failures)
    each = batch.wall / len(failures)
    print(f"{len(failures)} failures, {len(bugs)} bugs, {blamed} blamed on the test")
    print(f"{good} have a verified repro of at most 20 plain lines")
    print(f"{batch.wall:.0f} s, {each:.1f} s each, at most {batch.all_peak_mb:.0f} MB", flush=True)
    alone = [(file, name) for file, names in files.items() for name in names][:: sample or 1]
    walls = []
    for file, name in alone if sample else ():
        words = ["-o", out / "alone" / name, "--", sys.executable, file.name, name]
        walls.append(timed(*minify, *words, cwd=file.parent, env=_UNDER_DYNAMO).wall)
        print(f"{name} alone: {walls[-1]:.0f} s", flush=True)
    if walls:
        print(f"The batch takes {each * len(walls) / sum(walls):.2f} of the time of one by one")


if __name__ == "__main__":
    tests, known, out = (Path(word).absolute() for word in sys.argv[1:4])
    main(tests, known, out, int(sys.argv[4]) if sys.argv[4:] else 1)
