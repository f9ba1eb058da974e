"""Programs written from public reports, each of which needs a GPU."""

import re
import shutil
import subprocess
import sys

import pytest
from patches import apply
from support import ENV, FIXTURES, fxreduce


def minified(name, folder, *flags, arguments=()):
    program = [sys.executable, shutil.copy(FIXTURES / f"gpu/{name}.py", folder), *arguments]
    ran = fxreduce("minify", "-o", "out", "-j", 3, *flags, "--", *program, cwd=folder)
    repro = folder / "out/repro.py"
    script = repro.read_text() if repro.exists() else ""
    print(ran["summary"], *ran["steps"], script, sep="\n")
    return ran, script


@pytest.mark.parametrize(
    ("name", "needed"),
    [("triton_private_name", "@triton.jit"), ("flex_small_head", "flex_attention(")],
)
def test_a_kernel_of_the_users_gets_a_repro_with_only_public_functions(name, needed, tmp_path):
    ran, script = minified(name, tmp_path)
    assert (ran["subject"], ran["verified"]) == ("source", True) and ran["lines"] <= 25
    assert needed in script and not re.search(r"torch\._|torch\.ops", script)
    # It is a valid program: with nothing compiled, no kernel leaves its memory.
    checker = ["compute-sanitizer", "--error-exitcode=1"] * ("triton" in name)
    text = re.sub(r"torch\.compile\b", "(lambda f=None, **_: f or (lambda g: g))", script)
    (tmp_path / "plain.py").write_text(text)
    env = ENV | {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    subprocess.run([*checker, sys.executable, tmp_path / "plain.py"], env=env, check=True)


@pytest.mark.parametrize("name", ["packed_doc_assert", "autotune_far_slice"])
def test_a_fault_is_one_failure_under_any_name(name, tmp_path):
    ran, _ = minified(name, tmp_path, "--budget", 60)
    assert ran.code == 0 and ran["verified"]
    assert ran["signature"].startswith(("CUDA kernel fault", "NoValidChoicesError"))
    assert "another bug" not in ran["summary"]


@pytest.mark.parametrize(
    ("name", "arguments"), [("flex_pair_bias", []), ("healthy_dropout", ["0.0"])]
)
def test_a_healthy_program_plainly_passes(name, arguments, tmp_path):
    ran, _ = minified(name, tmp_path, "--accuracy", arguments=arguments)
    assert (ran.code, ran["outcome"]) == (1, "pass") and "e+" not in ran["summary"]


def test_a_search_that_is_cut_short_claims_only_what_it_has_checked(tmp_path):
    ran, script = minified("autotune_gram_twice", tmp_path, "--budget", 20)
    assert ran.code == 0 and ("passes uncompiled" not in script or ran["verified"])


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("adaln_table_grad", r"config\.triton\."),
        ("regional_graphs", r"cudagraph_mark_step_begin"),
        ("retention_long", r"cumprod|config\."),
    ],
)
def test_the_cheapest_patch_is_taken(name, change, tmp_path):
    # The compile of retention_long never ends.
    limits = ["--timeout", 25, "--budget", 20] if name == "retention_long" else ["--budget", 60]
    ran, _ = minified(name, tmp_path, "--workaround-budget", 200, *limits)
    assert re.search(rf"^\+.*({change})", ran["workaround"] or "", re.MULTILINE)
    apply(ran, tmp_path)
    subprocess.run([sys.executable, f"{name}.py"], cwd=tmp_path, env=ENV, check=True)
