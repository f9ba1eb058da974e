"""Each patch is applied, and the program must then compute what it does uncompiled."""

import shutil
import sys
import textwrap

import pytest
from patches import check_patch
from support import CASES, fxreduce, real_bug, write

PYTHON = sys.executable
# None of the kinds of change gets round these.
NO_PATCH = {"aoti_complex_sub", "export_lstm_dynamic", "ordereddict_race"}


@pytest.mark.parametrize("name", sorted(path.name for path in (CASES / "programs").iterdir()))
def test_a_program_with_a_real_bug(name, tmp_path):
    folder = shutil.copytree(real_bug(f"programs/{name}"), tmp_path / "program")
    program = [PYTHON, "repro.py"]
    flags = ["-o", tmp_path / "out", "--workaround-budget", 600, "--explain-budget", 20]
    ran = fxreduce("minify", *flags, "--", *program, cwd=folder)
    print(ran["summary"])
    assert ran["verified"] and ran["safe_to_post"] and not ran["kept"]
    assert "fxreduce_worker" not in (tmp_path / "out/repro.py").read_text()
    if ran["workaround"] or name not in NO_PATCH:
        check_patch(ran, program, folder)


def test_a_copy_that_loses_an_update_is_refused(tmp_path):
    program = """
        import torch
        def sgd(weights, grad, lr):
            torch.add(weights, grad, alpha=-lr, out=weights)
        table = torch.zeros(4, 8)
        head = table[:, :4]
        step = torch.compile(sgd, backend="eager", fullgraph=True)
        for _ in range(3):
            step(head, torch.ones(4, 4), 0.5)
        assert table.sum() == -24
    """
    write(tmp_path / "app.py", textwrap.dedent(program))
    flags = ["-o", "out", "--workaround-budget", 300]
    ran = fxreduce("minify", *flags, "--", PYTHON, "app.py", cwd=tmp_path)
    print(ran["summary"])
    assert "clone" not in ran["workaround"]
    check_patch(ran, [PYTHON, "app.py"], tmp_path)


def test_each_budget_is_its_own_and_its_end_is_told(tmp_path):
    real_bug("programs/indexerror_not_caught")
    program = [PYTHON, CASES.parent / "tests/fixtures/hosts/endless.py", "dynamo"]
    ran = fxreduce(
        "minify", "-o", tmp_path, "--budget", 1, "--workaround-budget", 60, "--", *program
    )
    assert "--budget ran out" in ran["summary"] and ran["workaround"]
    ran = fxreduce("minify", "-o", tmp_path, "--workaround-budget", 0.1, "--resume", "--", *program)
    (search,) = [step for step in ran["steps"] if step["step"] == "workaround"]
    assert "--workaround-budget" in ran["workaround_summary"] and search["seconds"] < 30
