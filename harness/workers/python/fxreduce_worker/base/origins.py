"""Tells whose code something is, and finds the syntax that it was compiled from."""

import ast
import functools
import os
import sys
import sysconfig
from types import CodeType

# Their Python is a thin layer over native code, so it is of no use without them.
_NATIVE = ("numpy", "scipy", "triton", "sympy", "pandas", "PIL", "fxreduce_worker")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_TORCHS_TEST_HELPERS = "/torch/testing/_internal/"

Function = ast.FunctionDef | ast.Lambda


def is_standard(module: str) -> bool:
    """Whether a repro may import it."""
    top = module.partition(".")[0]
    # The helpers of PyTorch's own tests are a library like any other, but for its fake ranks.
    if module.startswith("torch.testing._internal") and not module.endswith(".fake_pg"):
        return False
    return top == "torch" or top in sys.stdlib_module_names


def can_lift_module(name: str) -> bool:
    return not is_standard(name) and name.partition(".")[0] not in _NATIVE


def is_installed(file: str) -> bool:
    holders = {"site-packages", "dist-packages"}
    return _TORCHS_TEST_HELPERS in file or not holders.isdisjoint(file.split(os.sep))


@functools.cache
def can_lift_file(file: str) -> bool:
    if not file.endswith(".py") or (file.startswith(_STANDARD_LIBRARY) and not is_installed(file)):
        return False
    homes = (getattr(sys.modules.get(name), "__file__", None) for name in ("torch", *_NATIVE))
    folders = tuple(os.path.dirname(home) + os.sep for home in homes if home)
    return (_TORCHS_TEST_HELPERS in file or not file.startswith(folders)) and os.path.isfile(file)


def is_users_file(file: str) -> bool:
    return can_lift_file(file) and not is_installed(file)


@functools.cache
def syntax_of(file: str) -> ast.Module:
    with open(file, "rb") as source:
        return ast.parse(source.read(), file)


@functools.cache
def _functions_in(file: str) -> dict[tuple[int, str], Function]:
    found: dict[tuple[int, str], Function] = {}
    for node in ast.walk(syntax_of(file)):
        if isinstance(node, ast.FunctionDef):
            first = node.decorator_list[0] if node.decorator_list else node
            found[first.lineno, node.name] = node
        elif isinstance(node, ast.Lambda):
            found.setdefault((node.lineno, "<lambda>"), node)
    return found


def function_at(file: str, line: int, name: str) -> Function | None:
    return _functions_in(file).get((line, name)) if can_lift_file(file) else None


def function_of(code: CodeType) -> Function | None:
    return function_at(code.co_filename, code.co_firstlineno, code.co_name)
