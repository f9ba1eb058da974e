"""The Python package, called from a process that has a CUDA context."""

import subprocess
import sys

from support import ENV, ROOT, write

SCRIPT = """
import torch, fxreduce
x = torch.ones(6, device="cuda", requires_grad=True)
cube = torch.compile(lambda t: t * t * t, mode="reduce-overhead")
with torch.no_grad(), fxreduce.check() as found:
    kept = cube(x).detach()
    cube(x)
    kept.sum()
assert [finding.kept for finding in found.findings] == ["detach"], found
assert cube(x).sum().item() == 6

# An injected fault.
torch._inductor.config.triton.inject_relu_bug_TESTING_ONLY = "accuracy"
flags = ["--simplify", "false", "--explain-budget", "0", "--workaround-budget", "0", "-j", "2"]
result = fxreduce.minify(lambda t: t.sin().relu(), x, out="out", backward=False, flags=flags)
assert result.verified and result.fields["ops_after"] == 1 and "cuda" in result.repro.read_text()
"""


def test_a_block_is_checked_and_a_call_is_minified(tmp_path):
    env = ENV | {"PYTHONPATH": f"{ROOT / 'python'}:{ENV.get('PYTHONPATH', '')}"}
    subprocess.run(
        [sys.executable, write(tmp_path / "a.py", SCRIPT)], cwd=tmp_path, env=env, check=True
    )
