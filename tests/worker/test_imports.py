"""The worker's imports point one way, so that each part can be read without those above it."""

import ast
import graphlib
from pathlib import Path

import fxreduce_worker
import pytest

ROOT = Path(fxreduce_worker.__file__).parent


def imports_of(module):
    """Those inside functions count too, but not those that only name a type."""
    tree = ast.parse(ROOT.joinpath(*module).with_suffix(".py").read_text())
    code = [part for part in tree.body if not ast.unparse(part).startswith("if TYPE_CHECKING")]
    for node in (node for part in code for node in ast.walk(part)):
        if isinstance(node, ast.ImportFrom) and node.level:
            home = (*module[: -node.level], *filter(None, (node.module or "").split(".")))
            is_package = ROOT.joinpath(*home).is_dir()
            yield from ((*home, alias.name) if is_package else home for alias in node.names)


@pytest.mark.parametrize("depth", [1, 2], ids=["packages", "modules"])
def test_there_is_no_circle(depth):
    needs = {}
    for file in ROOT.rglob("*.py"):
        module = file.relative_to(ROOT).with_suffix("").parts
        others = {name[:depth] for name in imports_of(module)} - {module[:depth]}
        needs.setdefault(module[:depth], set()).update(others)
    order = [name[0] for name in graphlib.TopologicalSorter(needs).static_order()]
    assert order.index("base") < order.index("watch")
