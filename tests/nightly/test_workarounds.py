"""Real bugs, from a program to a plain repro, a diagnosis and a patch that works."""

import shutil
import signal
import subprocess
import sys
import textwrap

import pytest
from support import CASES, ENV, command, fxreduce, real_bug, write

SEARCH = ["--workaround-budget", 300, "--explain-budget", 120]


def worked_around(folder, *program):
    """Also applies the patch, and runs the program."""
    before = (folder / program[0]).read_bytes()
    ran = fxreduce("minify", "-o", "out", *SEARCH, "--", sys.executable, *program, cwd=folder)
    assert ran["verified"] and (folder / program[0]).read_bytes() == before
    assert ran["workaround"] == (folder / "out/workaround.patch").read_text()
    assert str(folder) not in (folder / "out/report.md").read_text()
    assert fxreduce("suite", folder / "out/case.yaml")["counts"] == {"XFAIL": 1}
    subprocess.run(["patch", "-p1", "-i", "out/workaround.patch"], cwd=folder, check=True)
    assert subprocess.run([sys.executable, *program], cwd=folder, env=ENV).returncode == 0
    return ran


@pytest.mark.parametrize(
    ("bug", "part"),
    [
        ("scalar_constant_cumsum", "pointless_cumsum_replacement"),
        ("float_remainder_vector_path", "aten.remainder"),
        ("copy_sees_later_mutation", "remove_noop_ops"),
        ("padded_int_division_lanes", "aten.div"),
    ],
)
def test_under_fullgraph_the_backend_stays_and_no_graph_is_broken(bug, part, tmp_path):
    shutil.copy(CASES / "bugs/run_bug.py", tmp_path)
    shutil.copy(real_bug(f"bugs/{bug}") / "bug.py", tmp_path)
    ran = worked_around(tmp_path, "run_bug.py", "bug.py", "--check")
    assert part in ran["inductor_part"] and ran["inductor_file"].startswith("torch/_inductor/")
    assert ran["backends"]["aot_eager"] == "pass" and "bug.py:" in ran["users_line"]
    assert ran["lines"] <= 15 and "torch._" not in (tmp_path / "out/repro.py").read_text()
    assert not any(word in ran["workaround"] for word in ("backend", "disable(", "graph_break"))


def test_a_guilty_line_in_a_module_of_the_users_is_run_outside_the_graph(tmp_path):
    real_bug("programs/shuffle_frozen")
    module = """
        import random
        def augment(x):
            order = list(range(8))
            random.shuffle(order)
            return x[order] + 1
    """
    program = """
        import random, torch, data
        x, fast = torch.arange(8.0), torch.compile(data.augment)
        random.seed(5)
        want = [data.augment(x) for _ in range(3)]
        random.seed(5)
        torch.testing.assert_close([fast(x) for _ in range(3)], want)
    """
    write(tmp_path / "data.py", textwrap.dedent(module))
    write(tmp_path / "app.py", textwrap.dedent(program))
    ran = worked_around(tmp_path, "app.py")
    assert "b/data.py" in ran["workaround"] and "shuffle" in ran["users_line"]


def test_where_nothing_helps_it_says_what_was_tried(tmp_path):
    app = real_bug("programs/export_lstm_dynamic") / "repro.py"
    ran = fxreduce("minify", "-o", tmp_path, *SEARCH, "--", sys.executable, app)
    assert ran["workaround"] is None and ran["workarounds_tried"]
    assert not (tmp_path / "workaround.patch").exists()


def test_ctrl_c_during_the_search_for_a_workaround_leaves_the_result(tmp_path):
    bug = [CASES / "bugs/run_bug.py", real_bug("bugs/scalar_constant_cumsum") / "bug.py"]
    words = command("minify", "-o", tmp_path, *SEARCH, "--", sys.executable, *bug)
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, env=ENV) as process:
        next(line for line in process.stderr if "looking for a workaround" in line)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert "pointless_cumsum_replacement" in (tmp_path / "report.md").read_text()
    assert fxreduce("run", tmp_path / "repro.py")["exception"] == "IndexError"
