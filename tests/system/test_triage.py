"""`minify --all` on test runs and records that meet real bugs."""

import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time

import pytest
from support import ENV, FIXTURES, ROOT, command, dom_of, fxreduce, real_bug, write

PYTHON, slow = sys.executable, pytest.mark.slow
EXPLAINED = ("--explain-budget", 20)

# Its tests are compiled whole, as PyTorch's own can be.
COMPILED_WHOLE = """
    import unittest, torch
    class Base(unittest.TestCase):
        def run(self, result=None):
            torch._dynamo.reset()
            torch._dynamo.optimize("eager")(super().run)(result)
    class TestRows(Base):
        def setUp(self):
            self.rows = torch.ones(4, 8)
        def pick(self, at):
            try:
                return torch.select(self.rows, 0, at)
            except IndexError:
                return self.rows.mean(0)
        def test_far(self):
            self.assertEqual(self.pick(9).shape, (8,))
        def test_farther(self):
            self.assertTrue(self.pick(12).all())
        def test_healthy(self):
            self.assertTrue(self.pick(1).all())
        def test_own(self):
            self.assertEqual(self.pick(1).dim(), 7, "<script>document.title = 'ran'</script>")
    class TestPlain(unittest.TestCase):
        def test_uncompiled(self):
            self.assertIn("<img src=x>", "")
    unittest.main()
"""


def by_status(ran):
    return {failure["name"].rpartition(".")[2]: failure["status"] for failure in ran["failures"]}


def triage(folder, text, *flags, runner=(PYTHON,)):
    tests = write(folder / "test_it.py", textwrap.dedent(text))
    return fxreduce(
        "minify", "--all", "-o", folder / "out", *flags, "--", *runner, tests, cwd=folder
    )


def test_a_unittest_run_becomes_one_bug_a_page_and_a_suite(tmp_path):
    real_bug("programs/indexerror_not_caught")
    ran = triage(tmp_path, COMPILED_WHOLE)
    statuses = by_status(ran)
    assert ran.code == 0 and {statuses.pop("test_far"), statuses.pop("test_farther")} == {
        "reduced",
        "confirmed",
    }
    assert statuses == dict.fromkeys(("test_own", "test_uncompiled"), "not the compiler's")
    (bug,) = ran["bugs"]
    script = (tmp_path / "out" / bug["folder"] / "repro.py").read_text()
    assert bug["verified"] and bug["stage"] == "Dynamo" and bug["lines"] <= 10
    assert "unittest" not in script and "class" not in script
    assert json.loads((tmp_path / "out/results.json").read_text())["failures"] == ran["failures"]
    again = triage(tmp_path, COMPILED_WHOLE, "--resume")
    assert again["failures"] == ran["failures"] and "Ran 5 tests" not in again.stderr
    assert fxreduce("suite", tmp_path / "out")["counts"] == {"XFAIL": 1}
    if shutil.which("chromium"):
        counted = dom_of(tmp_path / "out/index.html", ["script", "img", "section", "li"])
        assert "<title>fxreduce triage 1,0,1,4</title>" in counted


def test_all_needs_a_run(tmp_path):
    ran = fxreduce("minify", "--all", "-o", tmp_path / "out", write(tmp_path / "g.py", ""))
    assert ran.code == 2 and "needs a record" in ran["error"]
    assert fxreduce("minify", "--shard", "1/2", "-o", tmp_path / "out", tmp_path).code == 2


@slow
def test_thirty_failures_of_three_bugs_are_three_groups(tmp_path):
    for name in ("bugs/float_remainder_vector_path", "bugs/scalar_constant_cumsum"):
        real_bug(name)
    text = (FIXTURES / "programs/three_bugs_tests.py").read_text()
    ran = triage(tmp_path, text, *EXPLAINED, runner=(PYTHON, "-m", "pytest", "-q", "--tb=no"))
    tests = [{name.split("::")[1].split("[")[0] for name in bug["failures"]} for bug in ran["bugs"]]
    assert sorted(map(sorted, tests)) == [
        ["test_clock", "test_phase"],
        ["test_offset", "test_scale"],
        ["test_pick"],
    ]
    assert len(ran["failures"]) == 30 and all(failure["verified"] for failure in ran["failures"])


@slow
def test_two_wrong_results_of_one_function_are_two_groups(tmp_path):
    real_bug("bugs/float_remainder_vector_path")
    real_bug("programs/any_uint8_dtype")
    text = """
        import pytest, torch
        def both(a, b, mask):
            return a % b, mask.any(1)
        @pytest.mark.parametrize("which", [0, 1])
        def test_both(which):
            torch._dynamo.reset()
            args = torch.ones(16), torch.full((16,), torch.inf), torch.ones(4, 8, dtype=torch.uint8)
            got, wanted = torch.compile(both)(*args)[which], both(*args)[which]
            assert got.dtype == wanted.dtype and torch.equal(got, wanted)
    """
    ran = triage(tmp_path, text, *EXPLAINED, runner=(PYTHON, "-m", "pytest", "-q", "--tb=no"))
    first, second = ((tmp_path / "out" / f["folder"] / "repro.py") for f in ran["failures"])
    assert len(ran["bugs"]) == 2
    assert "any" not in first.read_text() and "any" in second.read_text()


@slow
def test_a_servers_day_gives_each_of_its_bugs(tmp_path):
    real_bug("programs/indexerror_not_caught")
    real_bug("bugs/scalar_constant_cumsum")
    server = """
        import torch
        def pick(x):
            try:
                return x.select(0, 9)
            except IndexError:
                return x
        scale = lambda x: x * x.new_full((), 3.0).cumsum(0)
        for handler in (pick, scale, lambda x: x @ x[:1], pick):
            try:
                torch.compile(handler)(torch.ones(2, 2))
            except Exception:
                print(500)
    """
    env = ENV | {"FXREDUCE_RECORD": str(tmp_path / "record")}
    subprocess.run([PYTHON, write(tmp_path / "serve.py", textwrap.dedent(server))], env=env)
    ran = fxreduce("minify", "--all", "-o", tmp_path / "out", tmp_path / "record")
    assert sorted(bug["stage"] for bug in ran["bugs"]) == ["Dynamo", "Inductor"]
    assert sorted(f["status"] for f in ran["failures"]) == ["not the compiler's", *["reduced"] * 2]


@slow
@pytest.mark.skipif(
    not shutil.which("slurmctld") or os.geteuid() != 0, reason="needs Slurm and root"
)
def test_a_shard_on_slurm_is_killed_and_resumed(tmp_path):
    real_bug("programs/indexerror_not_caught")
    tests, out = write(tmp_path / "test_it.py", textwrap.dedent(COMPILED_WHOLE)), tmp_path / "o ut"

    def start(*flags):
        words = command("minify", "--all", "-o", out, "--slurm", "--shards", 2, *flags)
        words = [ROOT / "scripts/with-slurm", *words, "--", PYTHON, tests]
        return subprocess.Popen(words, stdout=subprocess.PIPE, env=ENV)

    with start() as first:
        while not (begun := [*out.glob("shard-*/TestRows.test_far*/journal.jsonl")]):
            assert first.poll() is None
            time.sleep(0.05)
        # The shard is the process that has locked its folder.
        inode = (begun[0].parents[1] / ".fxreduce-files").stat().st_ino
        with open("/proc/locks") as locks:
            (pid,) = [int(line.split()[4]) for line in locks if f":{inode} " in line]
        os.kill(pid, signal.SIGKILL)
        assert "--resume goes on" in json.load(first.stdout)["problems"][0]
    with start("--resume") as second:
        merged = json.load(second.stdout)
    assert second.returncode == 0 and merged["problems"] == []
    (bug,) = merged["bugs"]
    assert len(bug["failures"]) == 2 and (out / bug["folder"] / "repro.py").exists()


@slow
def test_a_run_that_ends_well_has_no_failure(tmp_path):
    program = "import torch\ntorch.compile(torch.sin, backend='eager')(torch.ones(2))\n"
    app = write(tmp_path / "app.py", program)
    ran = fxreduce("minify", "--all", "-o", tmp_path / "out", "--", sys.executable, app)
    assert (ran.code, ran["failures"], ran["problems"]) == (1, [], [])
