"""Source reduction of programs that use the GPU, with each candidate confined."""

import json
import subprocess
import sys
import textwrap

from support import ENV, FIXTURES, UNDER_LANDLOCK_1, command, fxreduce, write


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


def test_a_lowering_bug_is_reduced_though_eager_has_another_error(tmp_path):
    """https://github.com/pytorch/pytorch/issues/145208"""
    program = """
        import torch
        from torch.nn.attention.flex_attention import flex_attention
        sharpness = torch.tensor(1.0, device="cuda", requires_grad=True)
        def attend(q):
            return flex_attention(q, q, q, score_mod=lambda s, b, h, i, j: s * sharpness)
        q = torch.randn(1, 2, 128, 64, device="cuda", requires_grad=True)
        torch.compile(attend)(q).sum().backward()
    """
    app = write(tmp_path / "app.py", textwrap.dedent(program))
    ran = fxreduce(
        "minify", "-o", tmp_path / "out", "-j", 4, "--budget", 120, "--", sys.executable, app
    )
    print(ran["summary"], ran["steps"])
    assert (ran.code, ran["verified"], ran["stage"]) == (0, True, "Inductor")
    assert "Uncompiled, the program has another error" in str(ran["notes"])


def test_triton_builds_new_kernels_under_the_first_landlock(tmp_path):
    """INJECTED FAULT: a check that fails under any backend. Each run needs a new kernel."""
    program = """
        import random, torch
        scale = random.SystemRandom().random()
        def f(x):
            return x * scale + torch.compiler.is_dynamo_compiling()
        assert torch.compile(f)(torch.zeros(4, device="cuda")).sum() == 0
    """
    app = write(tmp_path / "app.py", textwrap.dedent(program))
    flags = ["-o", tmp_path / "out", "--sandbox", "landlock", "--reduce", "false"]
    words = [*UNDER_LANDLOCK_1, *command("minify", *flags, "--", sys.executable, app)]
    env = ENV | {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}
    # The real run is not confined, so it is made outside the emulation.
    subprocess.run(command("minify", *flags, "--", sys.executable, app), env=env, check=True)
    result = json.loads(
        subprocess.run([*words[:-3], "--resume", *words[-3:]], env=env, stdout=-1).stdout
    )
    assert (result["subject"], result["verified"]) == ("source", True), result


def test_a_branch_on_data_is_patched_and_its_step_is_timed(tmp_path):
    program = """
        import torch
        def step(x):
            h = x.sin() * 2
            if h.max() > 100:
                h = h / 100
            return h.cos().sum()
        compiled = torch.compile(step)
        for _ in range(3):
            compiled(torch.ones(64, 64, device="cuda"))
    """
    write(tmp_path / "app.py", textwrap.dedent(program))
    flags = ["--for", "graph-breaks", "-j", 4, "--budget", 10, "--workaround-budget", 120]
    ran = fxreduce("minify", *flags, "-o", "out", "--", sys.executable, "app.py", cwd=tmp_path)
    print(ran["summary"])
    assert ran["verified"] and "torch.where" in ran["workaround"]
    assert ran["after_patch"]["graph_breaks"] == 0 and ran["after_patch"]["step_seconds"] > 0
