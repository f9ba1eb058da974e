"""The function that a patch puts into a script, to edit a library in memory."""

import importlib

import pytest
from fxreduce_worker.repro.editing import edit_function

LIBRARY = """\
import functools

def logged(function):
    @functools.wraps(function)
    def wrapper(*args):
        return function(*args)
    return wrapper

class Base:
    def size(self):
        return 1

class Block(Base):
    @logged
    def size(self):
        self.__extra = 10
        return super().size() + self.__extra

    @classmethod
    def other(cls):
        return 10
"""


@pytest.fixture
def block(tmp_path, monkeypatch):
    (tmp_path / f"{tmp_path.name}.py").write_text(LIBRARY)
    monkeypatch.syspath_prepend(tmp_path)
    return importlib.import_module(tmp_path.name).Block


def test_only_that_function_changes_and_it_keeps_its_class(block):
    made_before = block()
    edit_function(block.size, ("10", "20"))
    assert (made_before.size(), block.other(), vars(made_before)) == (21, 10, {"_Block__extra": 20})
    edit_function(block.other, ("10", "30"))
    assert block.other() == 30


def test_a_function_that_has_changed_is_left_whole(block):
    with pytest.warns(UserWarning, match="Block.size has changed"):
        edit_function(block.size, ("10", "20"), ("return 10", "return 30"))
    assert block().size() == 11
