"""Ranks and a large model, whose kernel faults. https://github.com/pytorch/pytorch/issues/186536"""

import json
import shutil
import subprocess
import sys

import pytest
from patches import apply, repro_with_only_torch
from support import ENV, FIXTURES, FXREDUCE

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node"]


@pytest.mark.parametrize(
    "program",
    [
        [*TORCHRUN, "2", "ranks_train.py", "ddp"],
        [*TORCHRUN, "1", "ranks_train.py", "fsdp"],
        [sys.executable, "llama_train.py", "1b", "assert"],
    ],
    ids=["ddp", "fsdp", "llama"],
)
def test_a_host_is_mended_from_its_one_run(program, tmp_path):
    pytest.importorskip("transformers" if "1b" in program else "torch")
    hosts = shutil.copytree(FIXTURES / "hosts", tmp_path / "hosts")
    words = [FXREDUCE, "minify", "-v", "--json", "-j", "4", "-o", tmp_path / "out", "--", *program]
    result = json.loads(subprocess.run(words, cwd=hosts, env=ENV, stdout=subprocess.PIPE).stdout)
    print(result["summary"], *result["steps"], result["workarounds_tried"], sep="\n")
    assert result["verified"] and "another bug" not in result["summary"]
    print(repro_with_only_torch(tmp_path / "out"))
    assert "document" in result["users_line"]
    apply(result, hosts)
    subprocess.run(program, cwd=hosts, env=ENV, check=True)
