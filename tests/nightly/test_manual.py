"""The manual's examples do what it says."""

import re
import shutil
import subprocess
import sys
import textwrap

import pytest
from manual import blocks, replay, shell
from support import CASES, ENV, FIXTURES, ROOT, real_bug, write

PAGES = sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))
# It has recompiles and a graph break, and then fails on any torch.
PROGRAM = """import torch
def step(x, tag):
    y = x.sin()
    print(tag)
    return y.cos()
for tag in "abcd":
    torch.compile(lambda x, tag: x + (tag == "a"), backend="eager")(torch.ones(4), tag)
torch.compile(step, backend="eager")(torch.ones(4), "first")
torch.compile(lambda x: step(x, "last"), backend="eager", fullgraph=True)(torch.ones(4))
"""


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("kernels")


@pytest.mark.parametrize("page", ["README.md", "docs/walkthrough.md"])
def test_the_commands_lead_from_a_failing_program_to_a_patched_one(page, tmp_path, cache):
    real_bug("bugs/float_remainder_vector_path")
    shutil.copy(ROOT / "examples/train.py", tmp_path)
    # The repro's sizes depend on the width of a vector. Inductor's cache is not keyed by that
    # width, so it must hold no kernel that was written for another.
    env = {"ATEN_CPU_CAPABILITY": "avx2", "TORCHINDUCTOR_CACHE_DIR": str(cache)}
    console = "".join(blocks(page, "console"))
    assert len(re.findall(r"^\$ ", console, re.M)) >= 4
    printed = replay(console, tmp_path, **env)
    assert "trained" in printed["python train.py"]


@pytest.mark.parametrize(
    "page, program",
    [
        ("docs/slow.md", FIXTURES / "hosts/recompiles.py"),
        ("docs/cudagraphs.md", CASES / "cudagraph/app.py"),
    ],
)
def test_a_pages_first_example_prints_what_it_shows(page, program, tmp_path):
    shutil.copy(program, tmp_path)
    replay(blocks(page, "console")[0], tmp_path)


def commands_of(page):
    """Those that download releases or need Slurm have tests of their own."""
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if re.match(r"fxreduce (?!.* --(install|slurm))", line)]


@pytest.fixture(scope="module")
def users_folder(tmp_path_factory):
    """Holds something of each name that the manual's commands use."""
    folder, graph = tmp_path_factory.mktemp("user"), real_bug("bugs/scalar_constant_cumsum")
    for name in "train.py", "serve.py", "repro.py":
        write(folder / name, PROGRAM)
    for name in "test_model.py", "tests/test_model.py":
        write(folder / name, "def test_step():\n" + textwrap.indent(PROGRAM, "    "))
    write(folder / "report.md", f"It fails.\n\n```python\n{PROGRAM}```\n")
    for name in "old", "new":
        write(folder / name / "bin/python", f'#!/bin/sh\nexec {sys.executable} "$@"\n').chmod(0o755)
    shutil.copy(graph / "repro.py", folder / "fx_graph_runnable.py")
    shutil.copytree(ROOT / "configs", folder / "configs")
    for name in "abcdef":
        shutil.copytree(graph, folder / "cases" / name)
    assert shell("python train.py", folder, FXREDUCE_RECORD="record").returncode == 1
    assert shell("fxreduce suite cases -o last-night", folder).returncode == 0
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if commands_of(page)])
def test_each_other_command_does_its_work(page, users_folder, tmp_path):
    shutil.copytree(users_folder, tmp_path, dirs_exist_ok=True)
    for command in commands_of(page):
        if "--shard 2/3" in command:
            for shard in "123":  # One that is given no failure exits with 1.
                assert shell(command.replace("2", shard), tmp_path).returncode in (0, 1)
            continue
        done = shell(command.replace("/data/record", "record"), tmp_path)
        expected = 1 if command.startswith("fxreduce run") else 0
        assert done.returncode == expected, (command, done.stdout + done.stderr)


@pytest.mark.parametrize("number", range(len(blocks("docs/python.md", "python"))))
def test_each_example_in_python_runs(number, tmp_path):
    script = write(tmp_path / "example.py", blocks("docs/python.md", "python")[number])
    subprocess.run([sys.executable, script], cwd=tmp_path, env=ENV, check=True)
