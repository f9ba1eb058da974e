"""Laying out, merging and shadowing, none of which needs torch."""

import ast
import json
import os
import random
import subprocess
import sys
import textwrap

from fxreduce_worker.source import layout, outline
from support import ENV, ROOT, contents_of, write


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice(["a_long_name", "'it\\'s, (text'", "f'{a}, {b!r}'", repr("word " * 40)])
    form = rng.choice(["f({}, k={})", "[{}, {}]", "{} + {}", "({}).method({})", "{{{}: {}}}"])
    return form.format(*(random_expression(rng, depth - 1) for _ in range(2)))


def test_layout_keeps_the_meaning_and_keeps_lines_short():
    for seed in range(200):
        value = random_expression(random.Random(seed), seed % 5)
        text = outline.normal_form(ast.parse(f"def f():\n  if a:\n    return {value}"))
        script = layout.laid_out(text)
        assert ast.dump(ast.parse(script)) == ast.dump(ast.parse(text))
        assert max(map(len, script.splitlines())) <= 120, script


def test_an_f_string_that_holds_its_own_quotes_gets_others():
    """As `ast.unparse` writes them from Python 3.12 on."""
    for word, printed in (("f'{row['a']}'", "1"), ("""f'"{row['a']}".'""", '"1".')):
        quoted = layout._double_quoted(word)
        assert not quoted.startswith("f'{") and eval(quoted, {"row": {"a": 1}}) == printed


def test_own_modules_merge_into_one_program_that_prints_the_same(tmp_path):
    write(tmp_path / "pkg/__init__.py", "from .a import scale as scaled")
    write(tmp_path / "pkg/a.py", "import json\nK = 2\ndef scale(x): return json.dumps(x * K)")
    write(tmp_path / "pkg/b.py", "from . import a\nK = 5\nif __name__ == '__main__': print('no')")
    main = "import pkg.b\nfrom pkg import scaled, a\nK = 7\nprint(scaled(3), pkg.b.K, a.K, K)"
    app = write(tmp_path / "app.py", main)
    question = {"file": str(app), "roots": [str(tmp_path)]}
    assert sorted(outline.answer(question)["modules"]) == ["pkg", "pkg.a", "pkg.b"]
    merged = outline.answer(question | {"merge": True})
    assert merged["modules"] == []
    assert subprocess.check_output([sys.executable, "-c", merged["text"]]) == b"6 5 2 7\n"


def test_a_program_sees_its_own_changes_to_files_that_stay_as_they_were(tmp_path):
    mine = tmp_path / "mine"
    write(mine / "log.txt", "old\n")
    write(mine / "runs/1/weights", "w")
    before = contents_of(mine)
    program = """
        import os, pathlib, shutil
        with open("log.txt", "a") as log:
            log.write("new\\n")
        assert pathlib.Path("log.txt").read_text() == "old\\nnew\\n"
        shutil.rmtree("runs")
        assert not os.path.exists("runs/1/weights")
        os.makedirs("runs/2")
        pathlib.Path("runs/2/partial").write_text("x")
        os.replace("runs/2/partial", "runs/2/whole")
        os.remove("log.txt")
        assert [*map(os.listdir, (".", "runs", "runs/2"))] == [["runs"], ["2"], ["whole"]]
    """
    env = ENV | {
        "PYTHONPATH": str(ROOT / "harness/workers/python/startup"),
        "FXREDUCE_CONFINED": str(tmp_path / "own"),
        "FXREDUCE_WRITABLE": json.dumps([str(tmp_path / "own")]),
    }
    subprocess.run([sys.executable, "-c", textwrap.dedent(program)], cwd=mine, env=env, check=True)
    assert contents_of(mine) == before and sorted(os.listdir(mine)) == ["log.txt", "runs"]
