import os
import re
import sys
from pathlib import Path

import pytest
from support import CASES, FIXTURES, by_name, fxreduce, graph_text, unexpected, write, write_case

FAULT = CASES / "zero_dim/put_fault_back.py"
# More graphs, such as real models' dumps, separated by colons. They must pass on every backend.
HEALTHY = [Path(p).absolute() for p in os.environ.get("FXREDUCE_HEALTHY", "").split(":") if p]
# More graphs with the 0-d scalar bug.
ZERO_DIM = [Path(p).absolute() for p in os.environ.get("FXREDUCE_ZERO_DIM", "").split(":") if p]


def test_doctor_uses_the_gpu():
    (gpu,) = [check for check in fxreduce("doctor")["checks"] if check["name"] == "GPU"]
    print(gpu["found"])
    assert gpu["status"] == "ok"


@pytest.mark.parametrize(
    "path", [CASES / "zero_dim/scheduler_step.py", *ZERO_DIM], ids=lambda p: p.name
)
def test_the_injected_zero_dim_fault_minifies_to_one_op(path, tmp_path):
    quick = ["-j", 4, "--explain-budget", 0, "--simplify", "false"]
    ran = fxreduce("minify", path, "-o", tmp_path, "--import", FAULT, *quick)
    script = (tmp_path / "repro.py").read_text()
    print(ran["ops_before"], ran["ops_after"], ran["seconds"], script[:900])
    assert (ran["signal"], ran["ops_after"], ran["verified"]) == ("SIGSEGV", 1, True)
    scalar, other = re.findall(r"x\d = (.*)", script)[:2]
    assert "cuda" not in scalar and "cuda" in other


@pytest.mark.parametrize("path", ZERO_DIM, ids=lambda path: path.name)
def test_without_the_fault_the_zero_dim_graph_passes(path):
    assert fxreduce("run", path)["outcome"] == "pass"


@pytest.mark.parametrize("backend", ["inductor", "eager", "libtorch"])
def test_a_buried_device_side_assert_is_minified(backend, tmp_path):
    """For Inductor the assert is an injected fault. For the others, an index is out of range."""
    bug = FIXTURES / ("injected_assert.py" if backend == "inductor" else "index_out_of_range.py")
    program = [sys.executable, CASES / "bugs/run_bug.py", bug, "--layers", 4, "--device", "cuda"]
    # A hit in AOTAutograd's cache would hide the ATen graphs, which libtorch needs.
    env = {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}
    flags = ["-o", tmp_path / "out", "-j", 4, "--backend", backend]
    ran = fxreduce("minify", *flags, "--", *program, env=env)
    print(ran["summary"], *ran["steps"], sep="\n")
    assert (ran["signature"], ran["ops_after"], ran["verified"]) == ("CUDA kernel fault", 1, True)


@pytest.mark.parametrize("backend", ["libtorch", "libtorch-cudagraph", "aoti", "inductor"])
def test_backends_agree_with_eager(backend, tmp_path):
    for path in [FIXTURES / "dumps/2.14.1/sdpa_runnable.py", *HEALTHY]:
        write_case(tmp_path, path.stem, input=path)
    assert (
        unexpected(
            fxreduce("suite", tmp_path, "--backend", backend, "--device", "cuda", "--retries", 0)
        )
        == []
    )


def test_attention_neither_fakes_nor_hides_a_wrong_result(tmp_path):
    """Its seed outputs are unwritten, and it has no fp64 kernel. The wrong result is injected."""
    body = """
        a = torch.ops.aten.mul.Tensor(x, 1.7)
        q = torch.ops.aten.add.Tensor(a, x)
        r = torch.ops.aten._scaled_dot_product_{}_attention.default(q, x, q{})
        y = torch.ops.awkward.only_bf16.default(r[0], {})
        return (y, r[1], r[{seed}], r[{offset}])
    """
    kernels = {"flash": ("", 6), "cudnn": (", None, True", 6), "efficient": (", None, True", 2)}
    expected = {}
    for kernel, (more, seed) in kernels.items():
        for wrong in (False, True):
            name = f"{kernel}_{wrong}"
            text = body.format(kernel, more, wrong, seed=seed, offset=seed + 1)
            graph = graph_text('x: "bf16[2, 2, 19, 16][608, 304, 16, 1]cuda:0"', text)
            write_case(tmp_path, name, input=write(tmp_path / f"{name}.py", graph))
            expected[name] = "mismatch" if wrong else "pass"
    ran = fxreduce("suite", tmp_path, "--import", FIXTURES / "awkward_ops.py", "--retries", 0)
    assert {name: case["outcome"] for name, case in by_name(ran).items()} == expected


def test_a_graph_that_cannot_be_captured_minifies_to_the_op_at_fault(tmp_path):
    body = """
        a = torch.ops.aten.sin.default(x)
        b = torch.ops.aten.gt.Scalar(a, 0)
        c = torch.ops.aten.nonzero.default(b)
        return (torch.ops.aten.sum.default(c), torch.ops.aten.cos.default(a))
    """
    graph = write(tmp_path / "g.py", graph_text('x: "f32[8, 8][8, 1]cuda:0"', body))
    ran = fxreduce(
        "minify", graph, "-o", tmp_path / "out", "--backend", "libtorch-cudagraph", "-j", 4
    )
    assert (ran["phase"], ran["ops_after"], ran["verified"]) == ("capture", 1, True)
    assert "nonzero" in (tmp_path / "out/repro.py").read_text()


def test_a_triton_kernel_is_captured_and_needs_allow_code(tmp_path):
    assert (
        fxreduce("capture", "-o", tmp_path, "--", sys.executable, FIXTURES / "triton_app.py")[
            "graphs"
        ]
        == 2
    )
    assert "--allow-code" in fxreduce("run", tmp_path)["message"]
    ran = fxreduce("run", tmp_path, "--allow-code", "--after", "aot")
    assert ran["outcome"] == "pass", ran["stack"] + ran["message"]


def test_memory_lost_to_a_neighbour_is_not_taken_for_a_bug(tmp_path):
    total = int(
        os.popen("nvidia-smi --query-gpu=memory.free --format=csv,noheader,nounits").readline()
    )
    options = "dtype = torch.uint8, device = device(type='cuda', index=0)"
    body = f"""
        big = torch.ops.aten.full.default([{total * 6 // 10}, 1048576], 1, {options})
        return (torch.ops.aten.amax.default(big, [1]),)
    """
    write(tmp_path / "g.py", graph_text('x: "f32[1][1]cuda:0"', body))
    for name in "abc":
        write_case(tmp_path, name, input="g.py")
    assert (
        unexpected(fxreduce("suite", tmp_path, "--backend", "eager", "-j", 3, "--retries", 0)) == []
    )


@pytest.mark.parametrize("name", ["rank1_readable.py", "module_cuda.md"])
def test_a_graph_of_another_rank_or_a_module_that_is_moved_runs_on_this_card(name):
    ran = fxreduce("run", FIXTURES / "dumps/edited" / name)
    assert ran["outcome"] == "pass", ran["message"]
