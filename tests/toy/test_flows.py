"""Whole runs of the executable against a toy torch, whose faults are injected.

They show how the steps fit together, in a second or two each. tests/system has the real compiler.
"""

import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from support import ENV, fxreduce, graph_text, write

TOY = Path(__file__).parent
WITH_TOY = {"PYTHONPATH": str(TOY / "site-packages")}
PROGRAM = """\
import torch

class Forecaster:
    def __init__(self, horizon):
        self.horizon = horizon

    def encode(self, prices):
        return torch.cos(torch.sin(prices))

def forecast(prices, days):
    hidden = Forecaster(7).encode(prices)
    hidden = {op}
    return torch.sin(hidden)

fast = torch.compile(forecast)
prices = torch.ones(4)
for day in range(4):
    got = fast(prices, {days})
{check}
"""
CHECK = "assert got == forecast(prices, 3), 'the forecast is off'"


class Project:
    def __init__(self, folder):
        self.folder = folder
        python, worker = shlex.quote(sys.executable), shlex.quote(str(TOY / "worker.py"))
        text = f'case $1 in */worker.py) exec {python} {worker} "$@";; esac\nexec {python} "$@"'
        self.python = write(folder / "bin/python", f"#!/bin/sh\n{text}\n")
        self.python.chmod(0o755)

    def minify(self, *words):
        budgets = ["--workaround-budget", 60, "--explain-budget", 60]
        # These programs write nothing, and a view of the files for each run would double the time.
        flags = ["--python", self.python, "-o", "out", "-j", 2, "--no-sandbox", *budgets]
        return fxreduce("minify", *flags, *words, cwd=self.folder, env=WITH_TOY)

    def minify_program(self, op, *flags, check="", days="3"):
        write(self.folder / "app.py", PROGRAM.format(op=op, check=check, days=days))
        return self.minify(*flags, "--", self.python, "app.py")

    def runs(self, script):
        done = subprocess.run([self.python, script], cwd=self.folder, env=ENV | WITH_TOY)
        return done.returncode == 0

    def is_mended_by(self, ran):
        assert ran["workaround"], ran["summary"]
        patch = ran["workaround"].encode()
        subprocess.run(["patch", "-p1"], input=patch, cwd=self.folder, check=True)
        return self.runs("app.py")

    def repro(self, ran):
        assert ran["verified"] and ran["safe_to_post"], ran["summary"]
        assert not self.runs("out/repro.py")
        return (self.folder / "out/repro.py").read_text()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def steps_of(ran):
    return [step["step"] for step in ran["steps"]]


def test_an_error_of_dynamos_is_reduced_from_its_snapshot(project):
    ran = project.minify_program("torch.select(hidden)")
    assert "snapshot source" in steps_of(ran) and ran["stage"] == "Dynamo"
    repro = project.repro(ran)
    assert "select" in repro and "cos" not in repro and "forecast" not in repro
    assert "app.py:12" in ran["users_line"] and project.is_mended_by(ran)


def test_an_error_of_inductors_is_reduced_as_a_graph(project):
    ran = project.minify_program("torch.cumsum(hidden)")
    assert "failing graph" in steps_of(ran) and ran["ops_after"] == 1
    assert "cumsum" in project.repro(ran) and "aten.cumsum.default" in ran["summary"]
    assert project.is_mended_by(ran)


@pytest.mark.parametrize(("flags", "check"), [([], CHECK), (["--accuracy"], "")])
def test_a_wrong_result_is_traced_to_its_pass(project, flags, check):
    ran = project.minify_program("torch.remainder(hidden)", *flags, check=check)
    assert ran["outcome"] == "mismatch" and ran["stage"] == "Inductor"
    assert "remainder" in project.repro(ran) and "disabled_passes" in ran["workaround"]
    assert project.is_mended_by(ran)


def test_a_check_that_no_graph_explains_is_reduced_as_source(project):
    ran = project.minify_program("torch.remainder(torch.opaque(hidden))", check=CHECK)
    assert "source" in steps_of(ran) and "the pass fold" in ran["summary"]
    assert "assert" in project.repro(ran) and project.is_mended_by(ran)


def test_a_nan_is_reduced_from_the_call_that_gave_it(project):
    ran = project.minify_program("torch.log(hidden)", check="assert got == got")
    assert "log" in project.repro(ran) and project.is_mended_by(ran)


def test_no_patch_is_offered_that_only_leads_to_another_error(project):
    ran = project.minify_program("torch.select(hidden)\n    hidden = torch.cumsum(hidden)")
    assert not ran["workaround"] and "cumsum cannot be lowered" in ran["summary"]


def test_an_error_of_the_programs_own_is_not_reduced(project):
    ran = project.minify_program("torch.tanh(hidden)", check="raise KeyError('lost')")
    assert ran.code == 1 and "its own" in ran["summary"] and "app.py:19" in ran["summary"]
    assert not (project.folder / "out/repro.py").exists()


def test_a_program_that_works_has_its_symptoms_listed(project):
    ran = project.minify_program("hidden.item()", days="day")
    assert ran.code == 1 and "--for graph-breaks" in ran["summary"]
    assert {one["symptom"] for one in ran["symptoms"]} == {"graph-breaks", "recompiles"}


@pytest.mark.parametrize(
    ("symptom", "op", "days", "remedy"),
    [
        ("graph-breaks", "hidden.item()", "3", "capture_scalar_outputs"),
        ("recompiles", "torch.tanh(hidden)", "day", "dynamic=True"),
    ],
)
def test_a_symptom_gets_a_repro_and_a_measured_patch(project, symptom, op, days, remedy):
    ran = project.minify_program(op, "--for", symptom, days=days)
    assert "assert" in project.repro(ran) and remedy in ran["workaround"]
    assert ran["after_patch"]["graphs"] == 1 < ran["before"]["graphs"]


def test_the_errors_that_a_host_has_caught_are_triaged(project):
    text = """
        import torch
        def first(x): return torch.cumsum(torch.sin(x))
        def second(x): return torch.sort(torch.cos(x))
        for function in first, second:
            try:
                torch.compile(function)(torch.ones(4))
            except Exception:
                pass
    """
    write(project.folder / "app.py", textwrap.dedent(text))
    ran = project.minify("--all", "--", project.python, "app.py")
    assert len(ran["bugs"]) == 2 and (project.folder / "out/index.html").exists()


def test_a_test_command_judges_in_place_of_the_compiler(project):
    ran = project.minify_program("torch.cumsum(hidden)", "--test", "grep -q torch.cos repro.py")
    repro = (project.folder / "out/repro.py").read_text()
    assert "torch.cos" in repro and "cumsum" not in repro and "--test" in ran["summary"]


def test_a_second_run_into_one_folder_replaces_the_first(project):
    project.minify_program("torch.cumsum(hidden)")
    assert "sort" in project.repro(project.minify_program("torch.sort(hidden)"))


def test_a_graph_in_a_file_is_reduced_and_resumed(project):
    body = """
        a = torch.ops.aten.sin.default(x)
        b = torch.ops.aten.cumsum.default(a, 0)
        c = torch.ops.aten.cos.default(b)
        return (c,)
    """
    write(project.folder / "graph.py", graph_text('x: "f32[4]"', textwrap.dedent(body)))
    first = project.minify("graph.py")
    assert first["ops_after"] == 1 and "cumsum" in project.repro(first)
    assert project.minify("graph.py", "--resume")["ops_after"] == 1
