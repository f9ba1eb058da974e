"""The rule by which a result is wrong, with plain functions in the place of compiled ones."""

import pytest
import torch
from fxreduce_worker.eager import closeness, comparing, sharing
from fxreduce_worker.repro import comparison
from fxreduce_worker.source import saved_call


def complaint(eager, compiled, *inputs, **options):
    def make_inputs():
        return [x.detach().clone().requires_grad_(x.requires_grad) for x in inputs]

    got = comparison.observe(compiled, make_inputs(), options.get("backward", False))
    try:
        comparison.assert_matches_eager(eager, got, make_inputs, **options)
    except AssertionError as error:
        return str(error).removeprefix("differs from eager: ")
    return ""


X = torch.linspace(1, 2, 8)


@pytest.mark.parametrize(
    ("compiled", "said"),
    [
        (lambda x: x * 2 + 1e-5, ""),
        (lambda x: x * 2 + (x > 1.9), "output 0 has wrong values: 1 of 8"),
        (lambda x: torch.full_like(x, torch.nan), "output 0 has wrong values: 8 of 8"),
        (lambda x: (x * 2).double(), "output 0 has the wrong type: torch.float64[8]"),
        (lambda x: (x * 2)[None], "output 0 has the wrong type: torch.float32[1, 8]"),
        (lambda x: x.mul_(2), "input 0 has wrong values: 8 of 8"),
    ],
)
def test_values_types_and_inputs_are_compared(compiled, said):
    found = complaint(lambda x: x * 2, compiled, X)
    assert found.startswith(said) and bool(found) == bool(said)


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize(
    "dtype", [torch.complex32, torch.bfloat16, torch.float8_e4m3fn, torch.uint16], ids=str
)
def test_a_type_that_few_ops_take_is_compared(dtype):
    assert complaint(lambda x: x.to(dtype), lambda x: x.to(dtype), X) == ""
    said = complaint(lambda x: x.to(dtype), lambda x: (x + 2).to(dtype), X)
    assert said.startswith("output 0 has wrong values: 8 of 8")


def test_a_gradient_is_compared_only_with_a_backward_pass():
    x = X.clone().requires_grad_()
    pair = (lambda x: x * x, lambda x: x * x.detach())
    assert complaint(*pair, x) == ""
    assert complaint(*pair, x, backward=True).startswith("gradient 0 has wrong values")


def test_a_result_nearer_to_fp64_than_eagers_is_right():
    pair = (lambda x: (x + 1e6) - 1e6, lambda x: x + 0)
    assert complaint(*pair, X) == ""
    assert complaint(*pair, X, fp64=False) != ""


def test_memory_that_nothing_writes_is_not_compared():
    assert complaint(torch.empty_like, lambda x: torch.full_like(x, 12345), X) == ""


def test_an_alias_of_a_written_input_is_wrong_only_above_aotautograd():
    pair = (lambda x: x.add_(1).clone(), lambda x: x.add_(1))
    assert complaint(*pair, X) == "output 0 is an alias of input 0"
    assert complaint(*pair, X, aten=True) == ""


def test_the_largest_difference_leaves_out_what_nothing_has_written():
    eager = {"output 0": X, "output 1": torch.tensor([7])}
    got = {"output 0": X + 0.5, "output 1": torch.tensor([1 << 62])}
    poisoned = eager | {"output 1": torch.tensor([(1 << 63) - 1])}
    assert closeness.largest_difference(got, eager, 1e-3, lambda: poisoned) == pytest.approx(0.5)


def test_integers_must_be_equal_unless_they_are_ignored():
    pair = (lambda x: x.long(), lambda x: x.long() + 1)
    assert complaint(*pair, X).startswith("output 0 has wrong values")
    assert complaint(*pair, X, ignore_non_fp=True) == ""


@pytest.mark.parametrize(
    ("dtype", "spoilt", "is_wrong"),
    [(torch.bfloat16, 1, False), (torch.bfloat16, 500, True), (torch.float32, 1, True)],
)
def test_with_no_run_in_fp64_only_16_bit_results_may_have_a_few_outliers(dtype, spoilt, is_wrong):
    eager = torch.ones(1000, dtype=dtype)
    got = eager.clone()
    got[:spoilt] = 1.5
    found = saved_call.difference({"result": got}, {"result": eager}, lambda _: {}, 1e-3)
    assert bool(found) == is_wrong


def traced_with_large_inputs(monkeypatch, function):
    monkeypatch.setattr(sharing, "LEAST_BYTES_IN_ALL", 0)
    torch.manual_seed(0)
    return torch.fx.symbolic_trace(function), [torch.rand(1 << 18), torch.rand(1 << 18)]


def test_only_whole_large_tensors_of_their_own_are_shared(monkeypatch):
    module, (x, y) = traced_with_large_inputs(monkeypatch, lambda x: x)
    values = [x, y, y[:4], torch.ones(3), 7, torch.ones(1 << 19)[::2]]
    assert list(sharing.large(module, values)) == [0]


@pytest.mark.parametrize(("error", "is_wrong"), [(0, False), (1, True)])
def test_rounding_is_still_forgiven_with_shared_inputs(monkeypatch, error, is_wrong):
    module, (x, y) = traced_with_large_inputs(monkeypatch, lambda x, y: (x + y.mul_(2) + 1e6) - 1e6)
    before = [x.clone(), y.clone()]
    problem = comparing.Reference(module, 1e-3).difference(before, x + 2 * y + error, {1: 2 * y})
    assert problem.startswith("output 0 has wrong values") == is_wrong == bool(problem)
    assert before[0].equal(x) and before[1].equal(y)
