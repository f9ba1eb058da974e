"""Each documented limit, tried at ten times its value with 1 GB of memory."""

import io
import json
import resource
import struct
import subprocess
import zipfile

import pytest
from support import FIXTURES, FXREDUCE, graph_text, write

MIB = 1 << 20
SCENARIO = "inputs:\n  x: [2]\ngraphs:\n  f: |\n    def f(x):\n        return x.sin()\n"
CALL = "{call: f, args: [x], out: [y]}"


def sparse_file(path, size):
    with path.open("wb") as file:
        file.write(b"x = 1\n")
        file.truncate(size)
    return path


def graph(folder, inputs='x: "f32[2]"', body="return (x,)", before=""):
    return ["show", write(folder / "graph.py", before + graph_text(inputs, body))]


def scenario(folder, rest):
    return ["check", "--runtime", "model", write(folder / "scenario.yaml", SCENARIO + rest)]


def config(folder, text):
    return [*graph(folder), "--config", write(folder / "config.yaml", text)]


def archive(folder, model, claimed=None, padding=0):
    """`claimed` is the size that the directory gives for the graph's entry."""
    with zipfile.ZipFile(folder / "model.pt2", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("padding", bytes(padding), zipfile.ZIP_STORED)
        file.writestr("models/model.json", model)
        file.filelist[-1].file_size = claimed or len(model)
    return ["show", folder / "model.pt2"]


def many_entries(folder, count=2_000_000):
    """Written by hand, since zipfile would take a minute. All share one empty file."""
    start = b"PK\3\4" + bytes(26)
    directory = (b"PK\1\2" + bytes(24) + struct.pack("<H", 1) + bytes(16) + b"a") * count
    end64 = struct.pack("<4sQ12xQQQQ", b"PK\6\6", 44, count, count, len(directory), len(start))
    locator = struct.pack("<4sIQI", b"PK\6\7", 0, len(start) + len(directory), 1)
    (folder / "model.pt2").write_bytes(start + directory + end64 + locator + b"PK\5\6" + bytes(18))
    return ["show", folder / "model.pt2"]


def nested_modules(folder, depth=160):
    lines = [f"{' ' * i}class g(torch.nn.Module):" for i in range(depth)]
    for i in reversed(range(depth)):
        lines += [f'{" " * i} def forward(self, x: "f32[2]"):', f"{' ' * i}  return (x,)"]
    return ["show", write(folder / "graph.py", "\n".join(lines))]


def many_modules(folder, count=40960):
    body = "    class g{}(torch.nn.Module):\n        def forward(self):\n            return ()\n"
    text = graph_text('x: "f32[2]"', "return (x,)") + "".join(map(body.format, range(count)))
    return ["show", write(folder / "graph.py", text)]


def doubling(first, each, count=24):
    """Each name stands for two of the one before it, so the last for over ten million items."""
    return first + "".join(each.format(i + 1, i) for i in range(count))


def extending(folder, count=160):
    for i in range(count):
        write(folder / f"{i}.yaml", f"extends: {i + 1}.yaml\n")
    return config(folder, "extends: 0.yaml\n")


def repeats(depth, count=1):
    return "steps: " + f"[{{repeat: {count}, steps: " * depth + f"[{CALL}]" + "}]" * depth


def long_bundle_entry(folder):
    write(folder / "bundle.json", '{"format": "fxreduce-bundle", "version": 1}')
    sparse_file(write(folder / "graphs/1.json", ""), 2560 * MIB)
    return ["show", folder]


LIMITS = {
    "text": (lambda d: ["show", sparse_file(d / "graph.py", 2560 * MIB)], "limit of 256 MiB"),
    "endless text": (lambda d: ["show", "/dev/zero"], "limit of 256 MiB"),
    "bundled graph": (long_bundle_entry, "limit of 256 MiB"),
    "JSON entry": (lambda d: archive(d, "{}", 2560 * MIB, 30 * MIB), "limit of 256 MiB"),
    "config": (lambda d: config(d, "# filler\n" * (5 * MIB)), "limit of 4 MiB"),
    "scenario": (lambda d: scenario(d, "steps:\n" + f"  - {CALL}\n" * 1_200_000), "limit of 4 MiB"),
    "YAML values": (lambda d: config(d, "import:\n" + "- a\n" * 1_040_000), "1000000 values"),
    "YAML values in a line": (
        lambda d: config(d, f"import: [{'a,' * 2_000_000}]"),
        "1000000 values",
    ),
    "YAML aliases": (
        lambda d: config(d, doubling("import:\n- &a0 [x]\n", "- &a{0} [*a{1}, *a{1}]\n")),
        "1000000 values",
    ),
    "YAML nesting": (lambda d: config(d, "[" * 1000 + "]" * 1000), "limit of 100 levels"),
    "extends": (extending, "limit of 16 files"),
    "expression": (
        lambda d: graph(d, body="return " + "(" * 1000 + "x" + ")" * 1000),
        "limit of 100 levels",
    ),
    "variables": (
        lambda d: graph(d, body=doubling("a0 = [x]\n", "a{0} = [a{1}, a{1}]\n") + "return (x,)"),
        "limit of 1000000 items",
    ),
    "JSON nesting": (lambda d: archive(d, "[" * 2000 + "]" * 2000), "limit of 200 levels"),
    "sub-graph nesting": (nested_modules, "limit of 16 levels"),
    "sub-graphs": (many_modules, "4096 in all"),
    "tensor": (lambda d: graph(d, f'x: "u8[{2560 << 30}]"'), "limit of 256 GiB"),
    "dimensions": (lambda d: graph(d, f'x: "f32{[1] * 640}"'), "limit of 64 dimensions"),
    "zip entries": (many_entries, "limit of 200000 entries"),
    "inflation": (lambda d: archive(d, "{}", 170 * MIB + 1000 * MIB, MIB), "100 times its size"),
    "repeat count": (lambda d: scenario(d, repeats(1, 100_000)), "from 1 to 10000"),
    "repeat nesting": (lambda d: scenario(d, repeats(80)), "over the limit of"),
    "rounds": (lambda d: scenario(d, f"rounds: 1000\nsteps: [{CALL}]"), "from 1 to 100"),
    "steps": (lambda d: scenario(d, "steps:\n" + "- mark_step\n" * 340_000), "100000 steps"),
    "unrolled steps": (lambda d: scenario(d, repeats(2, 1415)), "limit of 200000 steps"),
}


def capped(arguments):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
        # Processor time, so that a busy machine does not fail the test.
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    done = subprocess.run(
        [FXREDUCE, *map(str, arguments), "--json"], capture_output=True, preexec_fn=limit
    )
    return done.returncode, json.loads(done.stdout or "{}")


@pytest.mark.parametrize("name", LIMITS)
def test_is_refused_with_its_name(tmp_path, name):
    make, expected = LIMITS[name]
    code, answer = capped(make(tmp_path))
    assert code == 2, answer
    assert expected in answer["error"]


def test_too_many_threads_are_ignored(tmp_path):
    code, answer = capped(graph(tmp_path, before="torch.set_num_threads(10240)\n"))
    assert code == 0
    assert "ignored torch.set_num_threads(10240)" in answer["warnings"][0]


def test_an_archive_over_4_gib_is_read(tmp_path):
    """Its entries lie after a hole, so their places need zip64 and the file needs no disk."""
    original = FIXTURES / "dumps/2.14.1/mlp_export.pt2"
    with zipfile.ZipFile(original) as old, zipfile.ZipFile(tmp_path / "model.pt2", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name))
            new.start_dir = max(new.start_dir, 5 << 30)
    code, answer = capped(["show", tmp_path / "model.pt2"])
    assert (code, answer["warnings"]) == (0, [])
    assert answer["ops"] == capped(["show", original])[1]["ops"]


def test_a_pickle_of_too_many_objects_is_ignored(tmp_path):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w") as file:
        file.writestr("archive/data.pkl", b"\x80\2" + b"N" * 40_000_000 + b".")
    with (
        zipfile.ZipFile(FIXTURES / "dumps/2.14.1/mlp_export.pt2") as old,
        zipfile.ZipFile(tmp_path / "model.pt2", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, saved.getvalue() if "sample_inputs" in name else old.read(name))
    code, answer = capped(["show", tmp_path / "model.pt2"])
    assert code == 0, answer
    assert "limit of 4000000 objects" in answer["warnings"][0]
