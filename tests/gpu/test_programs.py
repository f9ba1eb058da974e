"""Source reduction of programs that use the GPU, with each candidate confined."""

import sys
import textwrap

from support import FIXTURES, fxreduce, write


def test_a_library_on_the_gpu_is_lifted_into_a_case(tmp_path):
    program = """
        import layers, torch
        model = layers.Model(layers.Config()).cuda()
        def step(x):
            return model(x, mask=x)
        x = torch.randn(2, 8, device="cuda")
        torch.compile(lambda x: x.sin() + 1)(x)
        torch.compile(step, fullgraph=True)(x)
    """
    app = write(tmp_path / "app.py", textwrap.dedent(program))
    env = {"PYTHONPATH": str(FIXTURES / "programs/site-packages")}
    ran = fxreduce("minify", "-o", tmp_path / "out", "--", sys.executable, app, env=env)
    script = (tmp_path / "out/repro.py").read_text()
    print(script)
    assert (ran["subject"], ran["verified"]) == ("source", True) and "layers" not in script
    assert fxreduce("suite", tmp_path / "out", "--require", "gpu")["counts"] == {"XFAIL": 1}
