"""Healthy graphs whose dumps lack something, or hold something unusual."""

import pytest
from support import FIXTURES, by_name, fxreduce, graph_text, write, write_case

HEALTHY = (
    "2.14.1/checkpoint_rng_runnable.py",
    "2.14.1/cond_symbool_runnable.py",
    "2.14.1/interpolate_forward_runnable.py",
    "edited/graphsafe_runnable.py",
    "edited/symint_none.py",
    "edited/two_scripts.py",
)
ATEN = "torch.ops.aten"


@pytest.mark.slow
def test_they_pass_and_guesses_are_made_to_fit(tmp_path):
    for name in HEALTHY:
        write_case(tmp_path, name, input=FIXTURES / "dumps" / name, settings={"device": "cpu"})
    guessed = {
        "parts": (
            'x: "f32[11]", a: "Sym(u0)", b: "Sym(u1)"',
            f"parts = {ATEN}.split_with_sizes.default(x, [a, b])\nreturn (parts[0], parts[1])",
        ),
        "rows": ('x: "f32[s0, 3]"', f"return ({ATEN}.view.default(x, [5, 3]),)"),
        "odds": ('x: "f32[40]"', f"return ({ATEN}.multinomial.default(x, 2, True),)"),
        "hopeless": ('x: "f32[s0, 3]"', f"return ({ATEN}.view.default(x, [5]),)"),
    }
    for name, parts in guessed.items():
        write_case(tmp_path, name, input=write(tmp_path / f"{name}.py", graph_text(*parts)))

    ran = fxreduce("suite", tmp_path, "--retries", "0")
    cases = by_name(ran)
    assert len(cases) == len(HEALTHY) + len(guessed)
    assert {name: c["status"] for name, c in cases.items() if c["status"] != "PASS"} == {
        "hopeless": "UNSUPPORTED"
    }
    assert "no guess fits" in cases["hopeless"]["reason"]
    assert "using s0 = 5" in ran.stderr
