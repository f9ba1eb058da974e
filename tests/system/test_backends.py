import io
import os
import pickle
import zipfile

import pytest
from support import FIXTURES, by_name, fxreduce, graph_text, unexpected, write, write_case

DUMPS = FIXTURES / "dumps"


@pytest.mark.slow
def test_every_dump_runs_in_eager_or_names_what_is_missing(tmp_path):
    for path in [*DUMPS.glob("*/*.*"), *DUMPS.glob("*/*/minifier_launcher.py")]:
        write_case(tmp_path, "-".join(path.relative_to(DUMPS).parts), input=path)
    ran = fxreduce("suite", tmp_path, "--backend", "eager", "--retries", 0)
    custom, sparse = [case["reason"] for case in unexpected(ran) if "no GPU" not in case["reason"]]
    assert "mylib.scale_" in custom and "--import" in custom and "sparse tensor" in sparse


@pytest.mark.slow
def test_libtorch_agrees_with_eager_and_aoti_failures_minify(tmp_path):
    """One test, so that the worker is built once."""
    names = "mlp sdpa dynamic cond mutation constants unbacked convbn_fwd convbn_bwd bf16int64"
    for name in names.split():
        write_case(
            tmp_path,
            name,
            input=DUMPS / f"2.14.1/{name}_runnable.py",
            settings={"backend": "libtorch"},
        )
    lacking = graph_text('x: "f32[2]"', "return (torch.ops.prims.cbrt.default(x),)")
    write_case(
        tmp_path,
        "lacking",
        input=write(tmp_path / "lacking.py", lacking),
        settings={"backend": "libtorch"},
    )
    write_case(
        tmp_path, "aoti", input=DUMPS / "2.14.1/mlp_export.pt2", settings={"backend": "aoti"}
    )
    (skipped,) = unexpected(fxreduce("suite", tmp_path, "--retries", 0))
    assert skipped["status"] == "UNSUPPORTED" and "prims::cbrt" in skipped["reason"]

    body = "c = torch.full((), 3.0).cumsum(0)\nreturn ((x.sin() * c).cos(),)"
    graph = write(tmp_path / "real_bug.py", graph_text('x: "f32[4]"', body))
    # Left to itself, the search would find that plain Inductor fails too, and go on with that.
    flags = ["--backend", "aoti", "--after", "dynamo", "--simplify", "false"]
    ran = fxreduce("minify", graph, "-o", tmp_path / "out", *flags)
    assert (ran["exception"], ran["ops_after"], ran["verified"]) == ("IndexError", 3, True)
    assert ran["stage"] == "AOTInductor"


def repacked(path, changes):
    with zipfile.ZipFile(DUMPS / "2.5.1/constants_export.pt2") as original:
        entries = {name: original.read(name) for name in original.namelist()} | changes
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in entries.items():
            archive.writestr(name, data)
    return path


def test_hostile_archives_run_nothing(tmp_path):
    class Hostile:
        def __reduce__(self):
            return os.system, (f"touch {tmp_path / 'canary'}",)

    inner = io.BytesIO()
    with zipfile.ZipFile(inner, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(Hostile(), protocol=2))
    changes = {
        "pickle": {"serialized_example_inputs.pt": inner.getvalue()},
        "escape": {"../escaped": b"x"},
        "bomb": {"padding": bytes(100 << 20)},
    }
    for name, change in changes.items():
        write_case(tmp_path, name, input=repacked(tmp_path / f"{name}.pt2", change))
    cases = by_name(fxreduce("suite", tmp_path, "--backend", "eager"))
    assert cases["pickle"]["status"] == "PASS" and not (tmp_path / "canary").exists()
    assert "asks to run posix.system" in fxreduce("show", tmp_path / "pickle.pt2")["warnings"][0]
    assert "points outside the archive" in cases["escape"]["reason"]
    assert "would inflate" in cases["bomb"]["reason"]
