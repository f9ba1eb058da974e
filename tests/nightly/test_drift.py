"""An outside check of drift: a repro must pass on the release that fixed the bug it came from.

Releases are installed into fxreduce's cache, about 5.5 GB each.
"""

import re
import sys

import pytest
from support import CASES, fxreduce, real_bug


def first_fixed(case):
    """The release that ends the last of its ranges, if that is known exactly."""
    spans = re.findall(r'- torch: "(.*)"', case.read_text())
    found = re.search(r"<([\d.]+)$", spans[-1]) if spans else None
    return found and f"{found[1]}.0"


FIXED = {
    str(case.parent.relative_to(CASES)): release
    for case in sorted(CASES.glob("*/*/case.yaml"))
    if (release := first_fixed(case))
}


@pytest.mark.parametrize("name", FIXED)
def test_the_repro_passes_once_the_bug_is_fixed(name, tmp_path):
    folder = real_bug(name)
    program = [folder / "repro.py"]
    if (folder / "bug.py").exists():
        program = [CASES / "bugs/run_bug.py", folder / "bug.py", "--check"]
    assert fxreduce("minify", "-o", tmp_path, "--", sys.executable, *program)["verified"]
    releases = ["--oldest", FIXED[name], "--newest", FIXED[name]]
    ran = fxreduce("bisect", tmp_path, "--install", *releases)
    assert ran["fixed"]["by"].split("+")[0] == FIXED[name]
