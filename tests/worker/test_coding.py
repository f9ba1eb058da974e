"""What the worker encodes, it decodes to the same thing."""

import contextlib
import json
import math
import random

import pytest
import torch
from fxreduce_worker.base import channel, errors, protocol
from fxreduce_worker.ir import decode, encode, modes, targets, tensors
from torch.fx.experimental.proxy_tensor import make_fx

LEAVES = [None, True, -3, 0.5, -0.0, math.inf, "a'b", 1 - 2j, ..., torch.bfloat16]
LEAVES += [torch.channels_last, torch.device("cuda:1"), torch.ops.aten.add.Tensor]


def random_argument(rng, depth):
    if depth == 0 or rng.random() < 0.3:
        return rng.choice(LEAVES)
    items = [random_argument(rng, depth - 1) for _ in range(3)]
    return rng.choice([list, tuple, lambda x: slice(*x), lambda x: dict(enumerate(x))])(items)


def through_json(data):
    return json.loads(json.dumps(data, allow_nan=False))


@pytest.fixture
def save(tmp_path):
    def saved(value):
        storage = value.untyped_storage()
        path = tmp_path / str(storage._cdata)
        path.write_bytes(tensors.raw_bytes(storage))
        return {"id": path.name, "bytes": storage.nbytes(), "path": str(path), "offset": 0}

    return saved


def test_arguments():
    for seed in range(200):
        value = random_argument(random.Random(seed), 3)
        assert repr(decode.argument(through_json(encode.argument(value)))) == repr(value)


def test_what_is_not_data_is_refused(save):
    with pytest.raises(encode.NotDataError, match="function"):
        encode.argument([lambda: 0])
    with pytest.raises(encode.NotDataError, match="sparse"):
        encode.tensor(torch.eye(2).to_sparse(), save, [])
    with pytest.raises(channel.UnsupportedError, match="not a tensor function"):
        targets.function("torch.load")


def test_tensors_keep_their_layout_and_aliasing(save):
    base = torch.arange(24.0).view(4, 6)
    given = [base.t(), base[1:, ::2], base[0].expand(3, 6), torch.tensor([1j]).conj()]
    given.append(torch.ones(2, requires_grad=True))
    specs = [{"tensor": encode.tensor(x, save, []), "role": "argument"} for x in given]
    built = tensors.build(through_json(specs))
    for x, y in zip(given, built):
        assert torch.equal(x, y)
        assert (x.stride(), x.storage_offset()) == (y.stride(), y.storage_offset())
        assert (x.is_conj(), x.requires_grad) == (y.is_conj(), y.requires_grad)
    built[0].zero_()
    assert not built[1].any() and base.any()


def test_a_graph_gives_the_same_results(save):
    def function(x):
        variance, mean = torch.var_mean(x[1:], 0)
        return variance.clamp(max=math.inf), mean.to(torch.float64)

    x = torch.randn(3, 4)
    graph = through_json(encode.GraphEncoder(save, lambda _: ("", "")).encode(make_fx(function)(x)))
    graph["inputs"][0]["role"] = "argument"
    torch.testing.assert_close(decode.module(graph, {})(x), function(x))


def test_modes():
    with torch.autocast("cpu", torch.bfloat16):
        torch.set_default_dtype(torch.float64)
        context = through_json(modes.changed("torch"))
        assert "autocast" not in modes.changed("aten")
    torch.set_default_dtype(torch.float32)
    try:
        with contextlib.ExitStack() as stack:
            modes.enter(context, stack)
            assert torch.is_autocast_enabled("cpu") and torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_any_text_in_an_exception_gives_valid_json():
    result = errors.describe(ValueError("\N{COLLISION SYMBOL} \udcff"))
    assert json.loads(protocol.serialized(result).decode())["message"] == "\N{COLLISION SYMBOL} ?"
