"""bisect on real releases. It installs two, about 11 GB, into fxreduce's cache."""

import sys

from support import CASES, fxreduce

CUMSUM = CASES / "bugs/scalar_constant_cumsum"
RELEASES = ("--install", "--oldest", "2.14.1", "--newest", "2.16.0")


def test_the_release_that_fixed_a_real_bug_goes_into_its_report(tmp_path):
    out = tmp_path / "out"
    assert fxreduce("minify", CUMSUM / "repro.py", "-o", out)["verified"]
    ran = fxreduce("bisect", out, *RELEASES)
    assert ran.code == 0 and ran["first_fixed"].split("+")[0] == "2.15.0"
    assert "Versions\n\nAlready fixed in 2.15.0" in (out / "report.md").read_text()

    program = fxreduce("bisect", *RELEASES, "--", sys.executable, CUMSUM / "repro.py")
    assert program["first_fixed"] == ran["first_fixed"]
    assert "installing" not in program.stderr
