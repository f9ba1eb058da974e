import json
import shlex
import subprocess
from collections import Counter

import pytest
from support import ROOT


@pytest.mark.parametrize(
    ("library", "allowed", "forbidden"),
    [
        ("minifier_engine", "harness/verdict/verdict.hpp", "harness/graph/arg.hpp"),
        ("minifier_steps", "harness/graph/arg.hpp", "cli/workflows/suite/details.hpp"),
        ("harness_process", "harness/base/error.hpp", "harness/verdict/verdict.hpp"),
    ],
)
def test_an_include_in_the_wrong_direction_does_not_compile(library, allowed, forbidden, tmp_path):
    commands = json.loads((ROOT / "build/compile_commands.json").read_text())
    words = next(shlex.split(c["command"]) for c in commands if f"/{library}.dir/" in c["command"])

    def compiles(header):
        command = [*words[: words.index("-o")], "-E", "-xc++", "-"]
        text = f'#include "{header}"'.encode()
        return (
            subprocess.run(command, input=text, cwd=tmp_path, capture_output=True).returncode == 0
        )

    assert compiles(allowed) and not compiles(forbidden)


def test_no_two_test_files_share_a_name():
    """pytest would refuse the second of them whenever it is given both folders."""
    names = Counter(path.name for path in (ROOT / "tests").glob("*/test_*.py"))
    assert names and [name for name, count in names.items() if count > 1] == []
