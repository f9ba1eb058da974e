"""What keeps a candidate a valid program, and what compares whole calls."""

import ast
import runpy
import textwrap

import pytest
import torch
from fxreduce_worker.ir import literals
from fxreduce_worker.source import exports, outline, tally
from fxreduce_worker.source.compilers import Compilation, Compilers
from fxreduce_worker.source.lifting import Lifter
from fxreduce_worker.source.pruning import Coverage
from fxreduce_worker.source.whole_calls import WholeCalls
from support import write
from torch.export import Dim

N = Dim("n", min=2, max=8)


class Pair(torch.nn.Module):
    def forward(self, x, y, scale=1):
        return x.sum() + y.sum() * scale


@pytest.mark.parametrize(
    ("shapes", "sizes", "accepted"),
    [
        (None, (20, 5), True),
        (None, (20, 3), False),
        ({"x": {}, "y": {}}, (20, 3), False),
        ({"x": None, "y": {0: N}}, (20, 3), True),
        ({"x": None, "y": {0: N}}, (20, 9), False),
        (({0: 4 * N}, [N]), (12, 3), True),
        (({0: 4 * N}, [N]), (12, 4), False),
        (({0: 4 * N}, [N]), (13, 3), False),
    ],
)
def test_the_stand_in_for_an_export_accepts_what_the_real_one_does(shapes, sizes, accepted):
    example, given = ((torch.ones(x), torch.ones(y)) for x, y in ((20, 5), sizes))
    assert exports.accepts(Pair(), (example, {}), (given, {}), shapes) == accepted
    real = torch.export.export(Pair(), example, dynamic_shapes=shapes).module()
    try:
        real(*given)
    except (AssertionError, RuntimeError):
        assert not accepted
    else:
        assert accepted


def test_an_export_keeps_the_numbers_that_it_was_given():
    x = torch.ones(2)
    assert not exports.accepts(Pair(), ((x, x), {"scale": 2}), ((x, x), {"scale": 3}), None)


def lifted(value, compiled=None):
    lifter = Lifter(Coverage({}), False, compiled or {}, set())
    lifter.write(value)
    lifter.finish()
    return outline.normal_form(ast.fix_missing_locations(ast.Module(lifter.statements, [])))


def test_a_triton_kernel_is_lifted_whole(tmp_path):
    pytest.importorskip("triton")
    source = """
        import triton, triton.language as tl
        @triton.jit
        def fill(out, BLOCK: tl.constexpr):
            tl.store(out + tl.arange(0, BLOCK), 1)
    """
    kernel = runpy.run_path(write(tmp_path / "kernel.py", textwrap.dedent(source)))["fill"]
    assert lifted(kernel) == (
        "@triton.jit\ndef fill(out, BLOCK: triton.language.constexpr):\n"
        "    triton.language.store(out + triton.language.arange(0, BLOCK), 1)\n"
    )


def test_the_dimensions_of_an_export_are_lifted():
    lifter = Lifter(Coverage({}), False, {}, set())
    shapes = lifter.write(({0: 4 * N + 1}, [N, Dim.AUTO]))
    assert shapes == "({0: (4 * dim + 1)}, [dim, torch.export.Dim.AUTO])"
    assert ast.unparse(lifter.statements[0]) == "dim = torch.export.Dim('n', min=2, max=8)"


def test_a_made_up_tensor_can_keep_its_strides():
    view = torch.rand(4, 8)[1:, 2:4]
    made = eval(literals.Tensors(False, strided=True).write(view))
    assert (made.shape, made.stride()) == (view.shape, view.stride()) and not made.equal(view)


def test_a_decorated_function_is_compiled_once_when_it_is_lifted(tmp_path):
    source = "import torch\n@torch.compile(dynamic=True)\ndef f(x):\n    return x\n"
    fast = runpy.run_path(write(tmp_path / "app.py", source))["f"]
    made = {id(fast): (fast, Compilation("torch.compile", fast.__wrapped__, {}))}
    assert lifted(fast, made).count("torch.compile") == 1


PROGRAM = """
    import random, socket, torch
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.steps, self.peer = 0, socket.socket()
            self.register_buffer("total", torch.zeros(2))
        def forward(self, x, cache):
            BODY
            return {"out": x * 2}
    fast = compile(Net())
    for _ in range(2):
        fast(torch.ones(2), cache=[])
"""


def compared(body, fault, folder):
    """INJECTED FAULT: `fault` is given the module, the cache and the result after each call."""
    script = write(folder / "app.py", textwrap.dedent(PROGRAM).replace("BODY", body))
    compilers = Compilers("")

    def compile(module):
        def call(x, cache):
            result = module(x, cache)
            fault(module, cache, result)
            return result

        wrapper = compilers._announcing(Compilation("torch.compile", module, {}), call)
        wrapper._orig_mod = module
        return wrapper

    tally.found.clear()
    tally.wrong.clear()
    compilers._listeners = [WholeCalls(script, 1e-3, lambda: None)]
    runpy.run_path(script, {"compile": compile})
    compilers._listeners = []
    return compile


@pytest.mark.parametrize(
    ("body", "fault", "said"),
    [
        ("pass", lambda net, cache, y: y["out"].add_(1), "result['out'] has wrong values"),
        ("self.total += x", lambda net, cache, y: net.total.zero_(), "module.total has wrong"),
        ("self.steps += 1", lambda net, *_: setattr(net, "steps", 0), "module.steps has the wrong"),
        ("cache.append(x)", lambda net, cache, y: cache.clear(), "argument cache.__len__() has"),
    ],
)
def test_a_lost_effect_is_found_and_becomes_a_check(body, fault, said, tmp_path):
    faulty = compared(body, fault, tmp_path)
    assert tally.wrong[0].startswith(said)
    checked = write(
        tmp_path / "checked.py", tally.found["checked"][0].replace("socket.socket()", "None")
    )
    with pytest.raises(AssertionError):
        runpy.run_path(checked, {"compile": faulty})
    runpy.run_path(checked, {"compile": compared(body, lambda *_: None, tmp_path)})
    assert (tally.found["compared"], tally.wrong) == (2, [])


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("x = x + torch.rand(2)", "it draws random numbers"),
        ("x = x + random.uniform(0, 1e6)", "it gives other results each time"),
        ("self.peer.fileno()", "it uses an object that could not be copied"),
    ],
)
def test_a_call_that_cannot_be_compared_is_said_to_be_left_out(body, why, tmp_path):
    compared(body, lambda *_: None, tmp_path)
    assert (tally.found["left_out"], tally.found["compared"], tally.wrong) == ({why: 2}, 0, [])
