"""Runs every program of cases/cudagraph/app.py under one `check`, and says what each must give.

As a script it forks once for each row, from a copy of app.py named after the row. That pays for
importing torch only once, and keeps the rows' findings apart.
"""

import multiprocessing
import runpy
import sys
from pathlib import Path

# The arguments of app.py, and how the stale tensor was kept. None: the program is safe.
ROWS = {
    "hold output": "reference",
    "hold detach": "detach",
    "hold dlpack": "DLPack",
    "hold output 3": "reference",
    "hold detach 3": "detach",
    "hold slice 3": "view",
    "hold data 3": "reference",
    "hold contiguous 3": "reference",
    "hold dlpack 3": "DLPack",
    "hold clone 3": None,
    "hold add_zero 3": None,
    "hold cpu 3": None,
    "sam2": "cache",
    "sam2 mark": "cache",
    "sam2 clone": "cache",
    "sam2 fill_cache": None,
    "lightglue": "reference",
    "lightglue mark_layers": "reference",
    "lightglue mark_once": None,
    "lightglue mark_iterations": None,
    "lightglue clone": None,
    "lightglue gradients": None,
    "alias_chain": "reference",
    "alias_chain mark_once": None,
    "training": None,
    "inference": None,
}


def copy_for(folder, row):
    return Path(folder, row.replace(" ", "-") + ".py")


def check_rows(folder, rows):
    from support import CASES, fxreduce, write

    for row in rows:
        write(copy_for(folder, row), (CASES / "cudagraph/app.py").read_text())
    ran = fxreduce("check", "-o", folder / "out", "--", sys.executable, __file__, folder, *rows)
    assert not ran["program_failed"], ran.stderr[-3000:]
    return {
        row: [f for f in ran["findings"] if f["read_at"].startswith(f"{copy_for(folder, row)}:")]
        for row in rows
    }


def assert_row(folder, row, findings, kept):
    from support import marked_line

    assert {finding["kept"] for finding in findings} == ({kept} if kept else set())
    path, program = copy_for(folder, row), row.split()[0]
    for finding in findings:
        assert finding["invariant"] == "no-stale-read"
        assert finding["killed_at"] == marked_line(path, f"killed: {program}")
        assert finding["read_at"] == marked_line(path, f"read: {program}")
        assert finding["produced_at"] == marked_line(path, f"made: {program}")


def assert_tree_rules():
    from support import FIXTURES, fxreduce, marked_line
    from torch._inductor import config

    path = FIXTURES / "tree_rules.py"
    ran = fxreduce("check", "--", sys.executable, path)
    assert not ran["program_failed"], ran.stderr[-3000:]
    causes = [["first of two", "second of two"], ["backend"], ["marks"], ["no trees"]]
    causes += [["partition"]] if getattr(config, "graph_partition", False) else []
    assert [[read["place"] for read in finding["reads"]] for finding in ran["findings"]] == [
        [marked_line(path, f"stale: {name}") for name in reads] for reads in causes
    ]
    held, backend, marks, *_ = ran["findings"]
    assert marks["remedy"].startswith("Mark steps only")
    cloning = "cudagraph_trees_generation_cloning"
    assert (cloning in str(held["remedies"])) == hasattr(config.triton, cloning)
    assert cloning not in str(backend["remedies"])


def _run(folder, row):
    sys.argv = [str(copy_for(folder, row)), *row.split()]
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    import os

    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    import torch._inductor.compile_fx  # noqa: F401

    with multiprocessing.get_context("fork").Pool(maxtasksperchild=1) as pool:
        pool.starmap(_run, [(sys.argv[1], row) for row in sys.argv[2:]], chunksize=1)
