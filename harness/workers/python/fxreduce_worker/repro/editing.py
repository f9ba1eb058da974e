"""What a patch copies into a user's script, to change a library without touching its files."""

from typing import Any


def edit_function(function: Any, *edits: tuple[str, str]) -> None:
    """Edits a library's function in memory. Each edit is some of its text, and the new text."""
    import inspect
    import warnings

    function = inspect.unwrap(getattr(function, "__func__", function))
    lines, start = inspect.findsource(function)
    end = start + len(inspect.getblock(lines[start:]))
    text = "".join(lines[start:end])
    for old, new in edits:
        if old not in text:
            return warnings.warn(f"{function.__qualname__} has changed: no edit", stacklevel=2)
        text = text.replace(old, new, 1)
    module = "".join([*lines[:start], text, *lines[end:]])
    codes = [compile(module, function.__code__.co_filename, "exec", dont_inherit=True)]
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
    function.__code__ = next(code for code in codes[1:] if code.co_firstlineno == start + 1)
