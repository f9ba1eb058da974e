"""A call comes back from its snapshot as it was, with none of the user's modules imported."""

import importlib
import json
import sys
import textwrap

import pytest
import torch
from fxreduce_worker.capture import snapshots
from fxreduce_worker.capture.store import Store
from fxreduce_worker.snapshot import loading, parts, saving

MODEL = """
import abc, collections, dataclasses, enum, functools, logging, socket, threading, typing
import torch
import torch.nn.functional as F
import helpers_of_test as helpers

LOG = logging.getLogger(__name__)
Pair = collections.namedtuple("Pair", "a b")

class Mode(enum.Enum):
    UP = 1
    DOWN = -1
    def sign(self):
        return self.value

@dataclasses.dataclass(frozen=True)
class Config:
    scale: float = 2.0
    extra: list = dataclasses.field(default_factory=list)

class Slotted:
    __slots__ = ("shift",)

class Twice(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2
    @staticmethod
    def backward(ctx, grad):
        return grad * 3

@torch.library.custom_op("snapshot_test::less", mutates_args=())
def less(x: torch.Tensor) -> torch.Tensor:
    return x - 1

def logged(function):
    @functools.wraps(function)
    def inner(*args, **kwargs):
        LOG.debug("called")
        return function(*args, **kwargs)
    return inner

class Base(torch.nn.Module, abc.ABC):
    def forward(self, x):
        return x + self.width
    @property
    def width(self):
        return 4

class Net(Base):
    def __init__(self):
        super().__init__()
        self.a, self.b = torch.nn.Linear(4, 4), torch.nn.Linear(4, 4)
        self.b.weight = self.a.weight
        self.norm = torch.nn.utils.parametrizations.weight_norm(torch.nn.Linear(4, 4))
        self.rnn = torch.nn.GRU(4, 4)
        self.config, self.mode, self.slotted = Config(), Mode.DOWN, Slotted()
        self.slotted.shift = 5
        self.lock, self.server = threading.Lock(), socket.socket()
        self.trainer = [[n] for n in range(10_000)]
        self.act = functools.partial(F.leaky_relu, negative_slope=0.5)
        self.inner = torch.compiler.disable(lambda x: x * self.config.scale)
        self.op = torch.ops.aten.sin.default

    @logged
    def forward(self, pair, *, scale=1):
        from helpers_of_test import late
        with self.lock:
            x = super().forward(self.b(self.a(pair.a))) * self.mode.sign() + self.slotted.shift
        x = Twice.apply(self.inner(self.act(self.norm(x)))) + helpers.double(pair.b)
        x = self.rnn(x)[0] * dataclasses.replace(self.config, scale=3).scale
        return self.op(late(x)) * scale + torch.ops.snapshot_test.less(pair.b)
"""


@pytest.fixture
def user(tmp_path, monkeypatch):
    """Imports the user's module from a text."""
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "helpers_of_test.py").write_text("double = lambda x: x * 2\nlate = abs\n")

    def load(text):
        (tmp_path / "app_of_test.py").write_text(textwrap.dedent(text))
        importlib.invalidate_caches()
        forget_modules()
        return importlib.import_module("app_of_test")

    yield load
    forget_modules()
    parts.differences.clear()


def forget_modules():
    for name in [name for name in sys.modules if "_of_test" in name]:
        del sys.modules[name]


def saved(folder, target, *args, limit=0, **kwargs):
    for name in ("snapshots", "tensors"):
        (folder / name).mkdir(exist_ok=True)
    call = snapshots.Call(target, args, kwargs, {})
    facts = snapshots.describe(call, Store(folder, limit), snapshots.random_state(), str(folder))
    (folder / "snapshots/call.json").write_text(json.dumps(facts))
    return str(folder / "snapshots/call.json")


def again(file, is_copy=False):
    forget_modules()
    return loading.load(file, loader=loading.new_loader(file, is_copy=is_copy))[:3]


def test_a_model_of_many_kinds_of_object_computes_the_same_without_its_files(user, tmp_path):
    app = user(MODEL)
    net, pair = app.Net(), app.Pair(torch.randn(2, 4), torch.randn(2, 4))
    file = saved(tmp_path, net, pair, scale=3)
    want = net(pair, scale=3)
    want.sum().backward()
    for source in tmp_path.glob("*.py"):
        source.unlink()
    twin, args, kwargs = again(file)
    got = twin(*args, **kwargs)
    got.sum().backward()
    assert type(twin) is not type(net) and twin.a.weight is twin.b.weight
    assert torch.equal(got, want) and torch.equal(twin.a.weight.grad, net.a.weight.grad)
    assert isinstance(twin.server, parts.Placeholder)
    assert isinstance(twin.trainer, parts.Placeholder) and not parts.differences
    twin.server.send(b"")
    assert parts.differences


def test_tensors_keep_what_keeps_a_bug_alive(tmp_path):
    base, leaf = torch.arange(24.0), torch.ones(3, requires_grad=True)
    torch._dynamo.mark_dynamic(base, 0)
    with torch.inference_mode():
        frozen = torch.ones(2)
    given = [base, base[3:15].view(3, 4).t(), leaf * 2, torch.randn(2, dtype=torch.cfloat).conj()]
    given += [frozen, torch.eye(2).to_sparse(), torch.empty(0), torch.ones(2).bfloat16()]
    _, got, _ = again(saved(tmp_path, torch.add, *given))
    for x, y in zip(given, got, strict=True):
        assert torch.equal(x.to_dense(), y.to_dense()) and x.layout == y.layout
        assert (x.is_leaf, x.requires_grad) == (y.is_leaf, y.requires_grad)
    assert got[1].untyped_storage() is got[0].untyped_storage() and got[1].stride() == (1, 4)
    assert got[0]._dynamo_dynamic_indices == {0} and got[3].is_conj() and got[4].is_inference()


def test_the_random_state_is_that_of_the_call(tmp_path):
    file, want = saved(tmp_path, torch.rand, 3), torch.rand(3)
    function, args, _ = again(file)
    assert torch.equal(function(*args), want)


def test_weights_beyond_the_limit_are_made_up_alike_each_time(tmp_path):
    small, large, ids = torch.randn(8), torch.randn(1 << 19), torch.randint(5, 9, (1 << 18,))
    file = saved(tmp_path, torch.add, small, large, ids, limit=1 << 20)
    assert sum(path.stat().st_size for path in tmp_path.rglob("*")) < 1 << 20
    first, second = again(file)[1], again(file)[1]
    assert torch.equal(first[0], small) and first[1].shape == large.shape
    assert torch.equal(first[1], second[1]) and set(first[2].tolist()) == {5, 6, 7, 8}
    assert parts.differences.pop() == "some of its tensors are made up"
    parts.differences.clear()


def test_code_comes_from_the_changed_file_but_for_a_copy(user, tmp_path):
    text = "def make(n):\n    def f(x):\n        return g(x) + n\n    return f\ng = lambda x: x\n"
    file = saved(tmp_path, user(text).make(10), 1)
    changed = text.replace("+ n", "* n").replace(
        "    def f", "    @torch.compiler.disable\n    def f"
    )
    (tmp_path / "app_of_test.py").write_text("import torch\n" + changed)
    function, copy = again(file)[0], again(file, is_copy=True)[0]
    assert (function(2), copy(2)) == (20, 12) and function._torchdynamo_disable


def test_saving_changes_nothing_that_the_host_can_see(user, tmp_path):
    app = user(MODEL)
    with open(tmp_path / "helpers_of_test.py") as stream:
        net, numbers = app.Net(), (n for n in range(3))
        before, state = dict(vars(net)), torch.get_rng_state()
        assert len(saving.tensors_in((net, stream, numbers))) >= 8
        assert (stream.tell(), next(numbers), vars(net)) == (0, 0, before)
        assert torch.equal(state, torch.get_rng_state())
