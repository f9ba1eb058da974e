"""Writes changed copies of a user's files, and their diff, in the files' own encodings."""

import difflib
import io
import os
import tokenize
from pathlib import Path
from typing import Any


def decoded(file: str) -> tuple[str, str]:
    """The text, with its own line ends, and the encoding."""
    source = Path(file).read_bytes()
    encoding, _ = tokenize.detect_encoding(io.BytesIO(source).readline)
    return source.decode(encoding), encoding


def write(edits: list[dict[str, str]], folder: str) -> dict[str, Any]:
    """Each edit has a `file`, its `name` in the patch, and its new `text`.

    The copies are N.py in `folder`, beside `patch`.
    """
    patch = b""
    for number, edit in enumerate(edits):
        old, new = Path(edit["file"]).read_bytes(), edit["text"].encode(decoded(edit["file"])[1])
        Path(folder, f"{number}.py").write_bytes(new)
        # A tab ends a name that has spaces in it.
        name = os.fsencode(edit["name"]) + b"\t" * (" " in edit["name"])
        before, after = (io.BytesIO(text).readlines() for text in (old, new))
        for line in difflib.diff_bytes(
            difflib.unified_diff, before, after, b"a/" + name, b"b/" + name
        ):
            patch += line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
    Path(folder, "patch").write_bytes(patch)
    return {}
