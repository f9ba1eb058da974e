"""Programs written from public reports of graph breaks, recompiles and slow compiles."""

import importlib.metadata
import re
import shutil
import sys

import pytest
from patches import check_patch
from support import FIXTURES, fxreduce

BREAKS_LEFT = {
    "longrope_lm": 0,
    "molecule_energy": 0,
    "varlen_attention": 0,
    "maml_adapt": 2,
    "moe_router": 2,
    "packed_gru_tagger": 2,
    "reformer_seeds": 2,
    "speech_layerdrop": 3,
}
# Published models in training, with the breaks that they have and those that are left.
IN_LIBRARIES = {
    "transformers higgs_audio_v2": (9, 0),
    "transformers vits": (9, 1),
    "transformers ibert": (2, 0),
    "transformers jetmoe": (2, 0),
    "transformers led": (2, 1),
    "transformers flaubert": (1, 0),
    "transformers xlm": (1, 0),
    "transformers yoso": (1, 0),
    "transformers ctrl": (2, 2),
    "transformers mra": (2, 2),
    "timm sequencer": (1, 0),
}
GUARDS = {
    "alignment_history": r"len\(alignments\)",
    "float_keyed_table": r"self\.base",
    "kv_cache_size": r"\.size ==",
    "layer_state_dict": r"len\(states\)|self\.layer_idx",  # The two cost about the same.
    "onecycle_betas": "betas",
    "optimizer_param_shapes": "size mismatch",
    "record_extra_keys": r"len\(record\.fields\)",
    "unet_block_widths": "size mismatch",
}


def minified(symptom, command, folder, *flags):
    if not importlib.metadata.version("torch").startswith("2.14."):
        pytest.skip("these reports were checked on torch 2.14")
    file, *arguments = command.split()
    program = [sys.executable, shutil.copy(FIXTURES / "slow" / file, folder), *arguments]
    ran = fxreduce("minify", "--for", symptom, "-o", "out", *flags, "--", *program, cwd=folder)
    print(ran["summary"])
    assert ran["verified"]
    if ran["workaround"]:
        check_patch(ran, program, folder)
    return ran


@pytest.mark.parametrize("name", BREAKS_LEFT)
def test_breaks_are_removed_or_named(name, tmp_path):
    flags = ["--budget", 5, "--workaround-budget", 200]
    ran = minified("graph-breaks", f"breaks/{name}.py", tmp_path, *flags)
    assert (
        ran["after_patch" if ran["workaround"] else "before"]["graph_breaks"] == BREAKS_LEFT[name]
    )
    assert ran["summary"].count(" s  graph break at ") == BREAKS_LEFT[name]


@pytest.mark.parametrize("model", IN_LIBRARIES)
def test_breaks_inside_a_library_are_removed_or_named(model, tmp_path):
    flags = ["--budget", 1, "--workaround-budget", 400]
    ran = minified("graph-breaks", f"architecture.py {model}", tmp_path, *flags)
    after = ran["after_patch" if ran["workaround"] else "before"]
    assert (ran["before"]["graph_breaks"], after["graph_breaks"]) == IN_LIBRARIES[model]
    assert ran["summary"].count(" s  graph break at ") == after["graph_breaks"]


@pytest.mark.parametrize("name", GUARDS)
def test_a_recompile_gets_a_short_repro_and_its_guard(name, tmp_path):
    ran = minified("recompiles", f"recompiles/{name}.py", tmp_path, "--workaround-budget", 200)
    assert re.search(GUARDS[name], ran["cause"]) and ran["lines"] <= 20


@pytest.mark.parametrize(
    ("name", "stage"), [("flat_buffer_views", "AOTAutograd"), ("jagged_split", "Dynamo")]
)
def test_a_slow_compile_gets_a_repro_and_its_stage(name, stage, tmp_path):
    assert (
        minified("slow-compile", f"compile/{name}.py", tmp_path, "--budget", 120)["stage"] == stage
    )
