"""What is meant to be posted holds nothing of the user's, whenever the run ends."""

import json
import random
import re
import signal
import subprocess
import sys
import textwrap

import pytest
from support import ENV, command, fxreduce, real_bug, write

PYTHON = sys.executable
slow = pytest.mark.slow

# Each `Mark` becomes a word of its own, and each `0.Mark` a number.
MODULE = """
    '''Mark.'''
    import os, torch
    MarkA = {"MarkB": os.environ["MarkC"], "Mark": 0.Mark}
    class MarkD(torch.nn.Module):
        def __init__(self, MarkE):
            super().__init__()
            self.MarkF, self.MarkG = torch.nn.Linear(16, 16), MarkE  # Mark
            self.register_buffer("MarkH", torch.tensor([0.Mark, 0.Mark, 0.Mark, float("inf")] * 4))
            torch.nn.init.constant_(self.MarkF.weight, 0.Mark)
        def MarkI(self, MarkJ):
            '''Mark.'''
            BUG
        def forward(self, MarkK):
            assert self.MarkG and MarkA["MarkB"], f"Mark {self.MarkG} Mark"
            return self.MarkI(MarkJ=self.MarkF(MarkK) * 0.Mark)
"""
MAIN = """
    import sys, torch
    from MarkM import MarkD
    MarkL = torch.compile(MarkD(sys.argv[2]))(torch.full((8, 16), 0.Mark))
    assert MarkL.isfinite().all(), "Mark " + sys.argv[2]
"""
BUGS = {
    "programs/indexerror_not_caught": """try:
                return MarkJ.select(0, 9) + self.MarkH
            except IndexError:
                return MarkJ""",
    "bugs/scalar_constant_cumsum": "return MarkJ * MarkJ.new_full((), 0.Mark).cumsum(0)",
    "bugs/float_remainder_vector_path": "return MarkJ % self.MarkH",
}


class Marked:
    """A program with a marker in every place that it has."""

    def __init__(self, bug, seed, folder):
        real_bug(bug)
        self.chance, self.words, self.markers = random.Random(seed), {}, set()
        self.home = folder / self.fill("Mark")
        write(self.home / self.fill("MarkM.py"), self.fill(MODULE.replace("BUG", BUGS[bug])))
        main = write(self.home / self.fill("Mark.py"), self.fill(MAIN))
        self.program = [PYTHON, main, *self.fill("--Mark Mark").split()]
        self.env = dict([self.fill("MarkC Mark").split()])
        self.out = folder / "out"

    def fill(self, text):
        def marker(found):
            if found[1]:
                digits = "".join(self.chance.choices("123456789", k=6))
                self.markers.add(digits[:5])
                return f"0.{digits}"
            word = "".join(self.chance.choices("bcdfghjklmnpqrstvw", k=9))
            word = self.words.setdefault(found[2], word) if found[2] else word
            self.markers.add(word)
            return word

        return re.sub(r"(0\.)?Mark([A-Z])?", marker, textwrap.dedent(text))

    def leaks(self):
        names = ["repro.py", "report.md", "case.yaml", "input-*", "generated/*"]
        files = [file for name in names for file in self.out.glob(name)]
        texts = {file.name: file.read_bytes().decode(errors="replace") for file in files}
        return {(name, word) for name in texts for word in self.markers if word in texts[name]}


@pytest.mark.parametrize(
    "bug", [pytest.param(bug, marks=[slow] * ("bugs/" in bug)) for bug in BUGS]
)
def test_a_finished_result_has_no_marker_and_no_warning(bug, tmp_path):
    marked = Marked(bug, 0, tmp_path)
    flags = ["--explain-budget", 20 * ("bugs/" in bug)]
    ran = fxreduce("minify", "-o", marked.out, *flags, "--", *marked.program, env=marked.env)
    assert (ran["verified"], ran["safe_to_post"], ran["kept"]) == (True, True, [])
    assert not marked.leaks() and marked.words["J"] in ran["users_line"]
    assert "Before you post" not in ran["summary"] + (marked.out / "report.md").read_text()
    assert not (marked.out / "private/repro.py").exists()


@slow
@pytest.mark.parametrize("seed", range(1, 10))
def test_a_run_that_is_stopped_anywhere_leaves_a_safe_result_or_none(seed, tmp_path):
    marked = Marked([*BUGS][seed % 3], seed, tmp_path)
    how = [signal.SIGINT, signal.SIGKILL, None][seed // 3 % 3]
    budget = [] if how else ["--budget", marked.chance.uniform(0.1, 6)]
    words = command("minify", "-o", marked.out, *budget, "--", *marked.program)
    with subprocess.Popen(words, env=ENV | marked.env, stdout=-1, stderr=-1, text=True) as ours:
        left = marked.chance.randint(1, 5)
        for line in ours.stderr:
            assert not marked.leaks()
            left -= bool(re.match(r"fxreduce: \d+ (op|line)", line))
            if how and left == 0:
                ours.send_signal(how)
                break
        printed = ours.communicate()[0]
    assert not marked.leaks()
    assert how or json.loads(printed)["safe_to_post"]


def minify(folder, text, *flags, **options):
    app = write(folder / "app.py", textwrap.dedent(text))
    ran = fxreduce("minify", "-o", folder / "out", *flags, "--", PYTHON, app, **options)
    assert ran["verified"] and ran["safe_to_post"]
    return ran, (folder / "out/repro.py").read_text(), (folder / "out/report.md").read_text()


@slow
def test_a_token_and_a_record_in_a_programs_own_check_are_made_up(tmp_path):
    real_bug("programs/closure_log_dropped")
    program = """
        import os, torch
        TOKEN, row = os.environ["TRACKER_TOKEN"], {"name": "PATIENT_MADEUP", "level": "7.3125"}
        def build():
            sent = {}
            class AcmeTracker:
                def log(self, key, who):
                    sent[key] = who
            def step(x):
                AcmeTracker().log(TOKEN, row["name"])
                return torch.tanh(x)
            return step, sent
        step, sent = build()
        torch.compile(step, backend="eager")(torch.tensor([float(row["level"])]))
        assert sent.get(TOKEN) == row["name"], "MADEUP was not logged"
    """
    _, script, report = minify(tmp_path, program, env={"TRACKER_TOKEN": "tok_MADEUP_123"})
    assert not re.search("MADEUP|TRACKER|Acme|3125", script + report)
    assert fxreduce("suite", tmp_path / "out")["counts"] == {"XFAIL": 1}


@slow
def test_what_the_failure_needs_is_named_exactly_and_names_can_be_kept(tmp_path):
    """INJECTED FAULT: the backend fails only with one text."""
    program = """
        import hashlib, torch
        def picky(graph, inputs):
            assert hashlib.md5(b"open sesame").digest()[0] != 84
            return graph.forward
        def acme_score(x):
            return x + 1
        torch.compile(acme_score, backend=picky)(torch.ones(2))
    """
    ran, script, report = minify(tmp_path, program, "--keep-names", "--reduce", "false")
    assert ran["kept"] == ['the text "open sesame"'] and "acme_score" in script
    assert "open sesame" in ran["summary"].partition("Before you post")[2]
    assert "open sesame" in report.partition("Before you post")[2].splitlines()[0]


@slow
@pytest.mark.parametrize(
    "imported", ["import subprocess as s; run = s.run", "from subprocess import run"]
)
def test_a_repro_that_runs_a_command_says_so(imported, tmp_path):
    program = f"""
        import torch
        {imported}
        torch.compile(lambda x: run(["true"]) and x, backend="eager", fullgraph=True)(torch.ones(2))
    """
    _, script, report = minify(tmp_path, program)
    assert "subprocess" not in script or "runs commands" in report
