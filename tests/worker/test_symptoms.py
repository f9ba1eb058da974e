"""What a compile's facts say about its symptoms."""

import pytest
from fxreduce_worker.symptoms import log, recompiles, slow_compile
from fxreduce_worker.symptoms.compiles import Compile


def forward(self, x, rate):
    pass


def failing(guard):
    return Compile(forward.__code__, False, guards=[guard], was_traced=True)


@pytest.mark.parametrize(
    ("guard", "reason", "variable", "position"),
    [
        ("0/0: self.calls == 3  # self.calls += 1  # /a/b.py:15", "_._ == #", "calls", None),
        ("0/1: rate == 0.25\nUser stack trace:", "_ == #", "rate", 1),
        ("0/0: G['step'] == 1", "_[_] == #", "step", None),
        ("0/0: len(x) == 2", "len(_) == #", "x", 0),
        ("0/0: ___check_obj_id(self.act, 1234)", "___check_obj_id(_._, #)", "act", None),
        (
            "0/0: tensor 'x' size mismatch at index 1. expected 4, actual 5",
            "tensor _ size mismatch at index # expected #, actual #",
            "x",
            0,
        ),
    ],
)
def test_a_guard_gives_a_reason_with_none_of_the_users_words(guard, reason, variable, position):
    found = recompiles.find(failing(guard))
    assert (found["reason"], found["variable"], found["position"]) == (reason, variable, position)
    assert "/a/b.py" not in found["message"]


def test_recompiles_for_one_variable_are_one_occurrence():
    seen = log.Log()
    for call, guard in enumerate(["rate == 1", "rate == 2", "rate == 3", "len(x) == 1"]):
        seen.add(failing(f"0/0: {guard}"), call=call)
    assert [(one["count"], one["call"]) for one in seen.occurrences()] == [(3, 1), (1, 3)]


def test_a_compile_is_slow_only_for_its_size():
    def found(seconds, ops, is_first=False):
        return slow_compile.find(Compile(forward.__code__, is_first, seconds, ops, "inductor"))

    assert not found(30, 1000) and not found(9, 10, is_first=True)
    assert found(4.5, 10)["is_open"] and not found(30, 10)["is_open"]
