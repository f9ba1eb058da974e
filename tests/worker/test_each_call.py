"""Comparing one call of a graph with eager."""

import torch
from fxreduce_worker.base.patching import in_place_of
from fxreduce_worker.eager import comparing
from fxreduce_worker.trial import nans
from torch import fx


def reference(function):
    return comparing.Reference(torch.fx.symbolic_trace(function), 1e-3)


def test_copies_keep_strides_and_aliasing():
    base = torch.arange(12.0).view(3, 4)
    whole, column, size = comparing.copies([base, base[1:, 2], 7])
    whole[1, 2] = -1
    assert (column[0], column.stride(), size, base[1, 2]) == (-1, (4,), 7, 6)


def test_a_wrong_result_or_write_is_a_difference_and_rounding_is_not():
    doubling, x = reference(lambda x: (x.mul_(2) + 1,)), torch.ones(3)
    assert doubling.difference([x], [x * 3.00001], {0: x * 2}) == ""
    assert doubling.difference([x], [x * 4], {}).startswith("output 0 has wrong values")
    assert doubling.difference([x], [x * 3], {0: x}).startswith("input 0")
    assert x[0] == 1


def test_a_random_graph_differs_only_by_a_nan_and_draws_no_numbers():
    noisy, x = reference(lambda x: (x + torch.rand_like(x),)), torch.ones(3)
    state = torch.get_rng_state()
    assert noisy.difference([x], [x * 9], {}) == ""
    assert "NaN" in noisy.difference([x], [x * torch.nan], {})
    assert torch.equal(state, torch.get_rng_state())


def test_the_nan_that_reaches_an_output_is_traced_to_its_op():
    module = fx.symbolic_trace(lambda x: (x.sqrt().nan_to_num() + x.log().exp(),))

    def maker(x):
        finder = nans._Finder(module)
        finder.run(x)
        return getattr(finder.makers.get(next(reversed(module.graph.nodes))), "name", None)

    assert maker(-torch.ones(2)) == "log"
    assert maker(torch.ones(2) * torch.nan) == "x"
    assert maker(torch.ones(2)) is None


def test_rounding_is_judged_against_fp64_in_a_graph_that_casts():
    def step(x, weight):
        return ((x * 1.1).to(torch.bfloat16) @ weight,)

    torch.manual_seed(0)
    x, weight = torch.randn(8, 4096), torch.randn(4096, 8).bfloat16()
    nearer = ((x * 1.1) @ weight.float()).bfloat16()
    assert reference(step).difference([x, weight], [nearer], {}) == ""
    assert reference(step).difference([x, weight], [nearer * 1.1], {})


def test_a_wrapper_of_a_compiled_graph_has_nothing_that_dynamo_would_unwrap():
    wrapper = in_place_of(torch._dynamo.disable(lambda: 1))(lambda: 2)
    assert not hasattr(wrapper, "_torchdynamo_orig_callable")
    assert torch._dynamo.disable(wrapper)() == 2
