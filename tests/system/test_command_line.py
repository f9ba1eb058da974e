"""Help, hints and completion. These need no torch."""

import subprocess

import pytest
from support import FXREDUCE, write


def printed(*words, **options):
    done = subprocess.run([FXREDUCE, *words], capture_output=True, text=True, **options)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("minify my.py", "fxreduce minify -o out -- python my.py"),
        ("minify my.py -o out", "fxreduce minify -o out -- python my.py"),
        ("minify -o out python my.py --lr 3", "fxreduce minify -o out -- python my.py --lr 3"),
        ("minify python my.py -o mine", "fxreduce minify -o mine -- python my.py"),
        ("minify -o out -- my.py --lr 3", "-- python my.py --lr 3"),
        ("my.py", "fxreduce minify -o out -- python my.py"),
        ("check my.py", "fxreduce check -- python my.py"),
        ("minfy -o out -- python my.py", "Did you mean minify?"),
        ("minify -o out --acuracy -- python my.py", "Did you mean --accuracy?"),
        ("run my.py --timeuot=3", "Did you mean --timeout?"),
    ],
)
def test_a_mistake_gets_the_command_that_was_meant(words, hint, tmp_path):
    write(tmp_path / "my.py", "import torch\nprint(torch.compile(torch.sin)(torch.ones(2)))\n")
    code, text = printed(*words.split(), cwd=tmp_path)
    assert code == 2 and hint in text


def test_help_shows_where_a_program_goes_and_only_flags_that_do_something():
    for name in ("minify", "check", "capture"):
        assert "-- COMMAND..." in printed(name, "--help")[1]
    assert "--runtime" in printed("check", "--help")[1]
    assert "--guard-memory" not in printed("check", "--help")[1]
    assert "--guard-memory" in printed("run", "--help")[1]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("mi", "minify"), ("minify --accu", "--accuracy"), ("minify -- python a.py --accu", "")],
)
def test_bash_completes_commands_and_flags(typed, offered):
    script = f"""{printed("completion", "bash")[1]}
COMP_WORDS=(fxreduce {typed}); COMP_CWORD={len(typed.split())}; _fxreduce; echo "${{COMPREPLY[@]}}"
"""
    assert subprocess.check_output(["bash", "-c", script], text=True).strip() == offered
