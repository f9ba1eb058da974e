"""A function that is compiled again, because a guard of its earlier graph has failed."""

import inspect
import re

from ..base.protocol import Json
from .compiles import Compile, Symptom

# Dynamo describes a guard only as text, which is mostly Python: `self.calls == 2`.
_SOURCE = re.compile(r"(?<![\w.])(?!not\b|tensor\b)[A-Za-z_]\w*(?:\.\w+|\[[^\]]*\])*(?![\w(])")
_LITERAL = re.compile(r"'[^']*'|-?\b\d[\d.e+-]*")


class Recompile(Symptom):
    pass


def _position(name: str, facts: Compile) -> int | None:
    """Where a caller passes this parameter, if it is one."""
    code = facts.code
    names = [*code.co_varnames[: code.co_argcount]]
    names = names[1:] if names[:1] == ["self"] else names
    is_resumed = code.co_name.startswith("torch_dynamo_resume")
    is_plain = name in names and not is_resumed and not code.co_flags & inspect.CO_GENERATOR
    return names.index(name) if is_plain else None


def find(facts: Compile) -> Json | None:
    if not facts.guards:
        return None
    # Before it stands the number of a graph, and after it a comment with the user's line.
    guard = re.sub(r"^\S*/\S*: |\s+#.*", "", facts.guards[0].partition("\n")[0])
    bare = re.sub(r"^tensor '(.*?)' ", r"tensor \1 ", guard)
    source = found[0] if (found := _SOURCE.search(bare)) else ""
    # The reason holds none of the user's words, so that it outlasts a change of names.
    shape = "_._" if "." in source else "_[_]" if "[" in source else "_"
    reason = _LITERAL.sub("#", _SOURCE.sub(shape, bare, count=1))
    dimension = re.search(r"size mismatch at index (\d+)", guard)
    names = re.findall(r"[A-Za-z_]\w*", source)
    quoted = guard.partition(". Guard failed on")[0].replace('"', "'")
    return {
        "reason": reason,
        "message": f'this guard fails: "{quoted}"',
        "variable": names[-1] if names else "",
        "position": _position(source, facts),
        "dimension": dimension and int(dimension[1]),
        "is_number": reason.endswith("_ == #") or reason.endswith("] == #"),
    }
