"""Failures that need more than one call."""

import sys
import textwrap

from support import CASES, FIXTURES, fxreduce, write


def minify(out, *program, flags=(), env=None):
    return fxreduce("minify", "-o", out, *flags, "--", sys.executable, *program, env=env)


def test_a_late_nan_is_traced_to_its_step_in_constant_space(tmp_path):
    sizes = []
    for step in (40, 400):
        out = tmp_path / str(step)
        ran = minify(out, CASES / "programs/late_nan/repro.py", step)
        assert (ran["step"], ran["ops_after"], ran["verified"]) == (step, 1, True)
        assert "remainder" in ran["signature"] or "mod" in ran["signature"]
        sizes.append(sum(p.stat().st_size for p in (out / "bundle").rglob("*") if p.is_file()))
    assert sizes[1] < sizes[0] * 1.02


def test_a_gradient_that_goes_wrong_late_is_found_in_the_backward_pass(tmp_path):
    program = """
        import torch

        class Wrapped(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x, period):
                ctx.save_for_backward(period)
                return x * 2

            @staticmethod
            def backward(ctx, grad):
                return grad % ctx.saved_tensors[0], None

        w, scale = torch.ones(16, requires_grad=True), torch.arange(1.0, 17.0)
        wrapped = torch.compile(lambda x, period: Wrapped.apply(x, period))
        for step in range(9):
            period = torch.full((16,), float("inf") if step == 6 else 3.0)
            (wrapped(w, period) * scale).sum().backward()
        assert w.grad.isfinite().all()
    """
    ran = minify(tmp_path / "out", write(tmp_path / "app.py", textwrap.dedent(program)))
    assert (ran["step"], ran["ops_after"], ran["verified"]) == (6, 1, True)
    assert "in the backward pass" in ran["notes"][0]


def test_a_nan_that_eager_gives_too_is_the_models_own(tmp_path):
    program = """
        import torch
        loss_of = torch.compile(lambda x: (x * 2).log().mean(), backend="eager")
        losses = [loss_of(torch.full((4,), 6.5 - step)) for step in range(9)]
        assert losses[-1].isfinite()
    """
    ran = minify(tmp_path / "out", write(tmp_path / "app.py", textwrap.dedent(program)))
    assert (ran.code, ran["outcome"], ran["step"]) == (1, "invalid", 7)
    assert ran["own_nan"]["op"] == "log" and "app.py:3" in ran["own_nan"]["source"]


def test_an_output_that_is_fed_back_is_reduced_as_calls(tmp_path):
    """INJECTED FAULT: fixtures/injected makes a graph raise when it gets an earlier output."""
    program = """
        import torch
        layer = torch.nn.Linear(4, 4)

        @torch.compile(mode="reduce-overhead")
        def step(x, state):
            h = layer(x).tanh()
            return h.sum(), h if state is None else h + state

        state = None
        with torch.no_grad():
            for _ in range(3):
                _, state = step(torch.randn(2, 4), state)
    """
    app = write(tmp_path / "app.py", textwrap.dedent(program))
    ran = minify(tmp_path / "out", app, env={"PYTHONPATH": str(FIXTURES / "injected")})
    assert (ran["subject"], ran["steps_after"], ran["verified"]) == ("calls", 2, True)
    assert ran["ops_after"] == 2 and ran["lines"] <= 15
    assert fxreduce("check", tmp_path / "out/scenario.yaml", "--runtime", "model")["findings"]


def test_a_stale_read_that_raises_nothing_is_still_reduced(tmp_path):
    ran = minify(tmp_path, CASES / "cudagraph/app.py", "lightglue")
    assert (ran["subject"], ran["verified"]) == ("calls", True)
    assert ran["findings"][0]["remedy"].startswith("Mark a step")
