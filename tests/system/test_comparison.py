"""What the compiler may do differently is no mismatch, and does not hide one."""

from support import FIXTURES, by_name, fxreduce, graph_text, write, write_case

PADDED = "return (torch.ops.awkward.padded.default(x, {}),)"
# Eager rounds after each op, and Inductor only at the end.
ONLY_BF16 = """
    a = torch.ops.aten.mul.Tensor(x, 1.7)
    b = torch.ops.aten.add.Tensor(a, x)
    return (torch.ops.awkward.only_bf16.default(b, {}),)
"""
ROUNDED = """
    a = torch.ops.aten.mm.default(x, x)
    b = torch.ops.aten.div.Tensor(a, 0.3)
    c = torch.ops.aten.sin.default(b)
    return (torch.ops.aten.le.Scalar(c, 0),)
"""


def test_truth_values_that_rounding_decides_count_only_when_strict(tmp_path):
    graph = write(tmp_path / "g.py", graph_text('x: "bf16[64, 64]"', ROUNDED))
    assert fxreduce("run", graph)["outcome"] == "pass"
    assert fxreduce("run", graph, "--strict-accuracy")["outcome"] == "mismatch"


def test_unwritten_memory_and_ops_without_fp64_are_allowed_for(tmp_path):
    graphs = {"f32": PADDED, "i64": PADDED, "bf16": ONLY_BF16}
    for dtype, body in graphs.items():
        for wrong in (False, True):
            text = graph_text(f'x: "{dtype}[64]"', body.format(wrong))
            write_case(
                tmp_path, f"{dtype}_{wrong}", input=write(tmp_path / f"{dtype}{wrong}", text)
            )
    ran = fxreduce("suite", tmp_path, "--import", FIXTURES / "awkward_ops.py", "--retries", 0)
    assert {name: case["outcome"] for name, case in by_name(ran).items()} == {
        f"{dtype}_{wrong}": "mismatch" if wrong else "pass"
        for dtype in graphs
        for wrong in (False, True)
    }
