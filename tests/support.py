"""Running the real executable, and writing small inputs for it."""

import dataclasses
import importlib.metadata
import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parents[1]
CASES = ROOT / "cases"
FIXTURES = ROOT / "tests/fixtures"
FXREDUCE = os.path.abspath(os.environ.get("FXREDUCE", Path(sys.executable).parent / "fxreduce"))
ENV = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}

# A ruleset that does not handle the right to move files denies it, as the first Landlock did.
_LANDLOCK_1 = """
import ctypes, os, struct, sys
libc, make_block_device = ctypes.CDLL(None), struct.pack("Q", 1 << 11)
libc.prctl(38, 1, 0, 0, 0)
libc.syscall(446, libc.syscall(444, make_block_device, 8, 0), 0)
os.execv(sys.argv[1], sys.argv[1:])
"""
UNDER_LANDLOCK_1 = [sys.executable, "-c", _LANDLOCK_1]


@dataclasses.dataclass
class Ran:
    code: int
    json: dict
    stderr: str

    def __getitem__(self, key):
        assert key in self.json, self
        return self.json[key]


def command(name, *args):
    python = [] if "--python" in args else ["--python", sys.executable]
    # Only the tests that ask for a workaround wait for one, and for a diagnosis.
    budgets = [] if name != "minify" or "--workaround-budget" in args else ["workaround", "explain"]
    quick = [f"--{budget}-budget=0" for budget in budgets if f"--{budget}-budget" not in args]
    return [FXREDUCE, name, "--json", *python, *quick, *map(str, args)]


def fxreduce(*args, env=None, **options):
    done = subprocess.run(
        command(*args), capture_output=True, env=ENV | (env or {}), timeout=900, **options
    )
    return Ran(done.returncode, json.loads(done.stdout), done.stderr.decode(errors="replace"))


def graph_text(inputs, body):
    """A graph in the annotated form, such as graph_text('x: "f32[4]"', "return (x + 1,)")."""
    lines = textwrap.indent(textwrap.dedent(body).strip(), " " * 8)
    return f"class G(torch.nn.Module):\n    def forward(self, {inputs}):\n{lines}\n"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def contents_of(folder):
    """The content of each file under `folder`, by its name there."""
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def write_case(folder, name, **fields):
    """JSON is YAML."""
    return write(folder / f"{name}.case.yaml", json.dumps(fields, default=str))


def by_name(ran):
    return {case["name"]: case for case in ran["cases"]}


def unexpected(ran):
    cases = [c for c in ran["cases"] if c["status"] not in ("PASS", "XFAIL")]
    print(*cases, sep="\n")
    return cases


def marked_line(path, marker):
    """`path:line` of the one line that has this marker in a comment."""
    lines = path.read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if f"# {marker}" in line]
    return f"{path}:{number}"


def real_bug(name, outcome=None):
    """The folder of a case. The test is skipped where it passes, or has another outcome."""
    ranges = re.findall(
        r'- (?:torch: "(.*)"\n +)?outcome: (\w+)', (CASES / name / "case.yaml").read_text()
    )
    version = importlib.metadata.version("torch")
    holding = (expected for span, expected in ranges if SpecifierSet(span).contains(version, True))
    expected = next(holding, "pass")
    if expected == "pass" or outcome not in (None, expected):
        pytest.skip(f"torch {version} does not have the bug {name}")
    return CASES / name


def dom_of(page, selectors):
    """The page in a browser, with how many elements each selector finds added to its title."""
    # The page's own policy would block a script, so it is taken out to test the escaping alone.
    text = page.read_text().replace("Content-Security-Policy", "none")
    probe = f"""<script>onload = () => document.title += ' ' +
        {selectors}.map(selector => document.querySelectorAll(selector).length)</script>"""
    path = write(page.with_name("probed.html"), text + probe)
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-background-networking"]
    browser += [f"--user-data-dir={page.parent}/profile", "--dump-dom", path.as_uri()]
    return subprocess.run(browser, capture_output=True, text=True, timeout=120).stdout
