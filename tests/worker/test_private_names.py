"""The list of torch's private names is true of this torch, and covers what the worker patches."""

import ast
from pathlib import Path

import torch._inductor.compile_fx
from fxreduce_worker.base import private

# Public functions, and those of other libraries.
NOT_PRIVATE = {
    *("capture_begin", "capture_end", "replay", "__dlpack__", "to_dlpack", "synchronize", "grad"),
    *("compile", "optimize", "export", "save", "load", "aoti_compile_and_package"),
    *("aoti_load_package", "check_interactive_exception", "get_code", "execve", "__setitem__"),
    *("call_and_report", "__call__"),
}


def test_this_torch_has_every_name():
    checked, missing = private.check(only_imported=False)
    assert checked > 50 and missing == []


def test_every_function_that_is_patched_is_listed():
    listed = {name.split(".")[-1] for row in private.ALL for name in row.names.split()}
    patched = {
        node.args[1].value
        for path in Path(private.__file__).parents[1].rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call)
        and getattr(node.func, "id", "") in ("around", "_mark")
        and isinstance(node.args[1], ast.Constant)
    }
    assert len(patched) > 30 and patched - listed - NOT_PRIVATE == set()


def test_an_injected_loss_is_named_with_its_cost(monkeypatch):
    monkeypatch.delattr(torch._inductor.compile_fx, "cudagraphify")
    assert private.warnings() == [
        "this torch lacks torch._inductor.compile_fx.cudagraphify, which is needed for checking"
        " CUDA graphs"
    ]
