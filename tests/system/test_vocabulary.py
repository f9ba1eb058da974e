"""Walks what the installed torch can write into a script. Each piece must be read, and then either
run or be listed as unsupported. A failure here means that a new torch has something to be added.
"""

import contextlib
import importlib
import inspect
import json
import math
import operator
import re
import subprocess
from pathlib import Path

import pytest
import sympy
import torch
from support import FXREDUCE, fxreduce, graph_text, write
from torch import fx
from torch._dynamo.debug_utils import InputReader
from torch._dynamo.variables.builtin import BuiltinVariable
from torch.fx.experimental import sym_node
from torch.fx.experimental.symbolic_shapes import SymExprPrinter
from torch.utils._sympy import functions as size_functions

UNKNOWN = "is not known to this fxreduce"


def shown(tmp_path, text):
    """The listing and the warnings. The script must be read."""
    path = write(tmp_path / "graph.py", text)
    done = subprocess.run([FXREDUCE, "show", path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr + text
    assert UNKNOWN not in done.stderr
    return done.stdout, done.stderr


def printed(build, codegen=None):
    """What FX prints for a graph of two tensors."""
    graph = fx.Graph()
    inputs = [graph.placeholder(name) for name in "xy"]
    for node in inputs:
        node.meta["val"] = torch.ones(2)
    graph.output((build(graph, *inputs),))
    if codegen:
        graph.set_codegen(codegen)
    return fx.GraphModule({}, graph).print_readable(False)


def calling(function, count):
    return printed(lambda graph, x, y: graph.call_function(function, (x, y, x)[:count]))


def passing(value):
    return printed(lambda graph, x, _: graph.call_function(torch.ops.aten.full_like, (x, value)))


def test_every_function_that_is_traced_on_sizes_and_tensors(tmp_path):
    templates = fx.graph.magic_methods | fx.graph.inplace_methods
    functions = {getattr(operator, name) for name in templates if hasattr(operator, name)}
    functions |= set(BuiltinVariable._fx_graph_functions())
    functions |= {f for f in sym_node.METHOD_TO_OPERATOR.values() if f.__name__ != "<lambda>"}
    functions |= {getattr(torch, name) for name in dir(torch) if name.startswith("sym_")}
    functions |= {f for name, f in vars(math).items() if hasattr(torch, f"_sym_{name}")}
    assert len(functions) > 70
    for function in functions:
        name = function.__name__
        count = templates[name].count("{}") if name in templates else 1
        listing, warnings = shown(tmp_path, calling(function, count))
        assert re.search(r"graph 1: (1 op|0 ops)", listing)[1] == (
            "0 ops" if name == "getitem" else "1 op"
        )
        assert "cannot be run" not in warnings, name


def test_every_builtin_of_generated_code(tmp_path):
    spec = torch.utils._pytree.tree_structure
    info = fx.graph._PyTreeInfo(["pair"], spec((([0, 0],), {})), spec([0]))
    unpacking = printed(lambda graph, x, y: x, fx.graph._PyTreeCodeGen(info))
    samples = {
        "inf": (passing(-math.inf), "-torch.inf"),
        "nan": (passing(math.nan), "torch.nan"),
        "device": (passing(torch.device("cuda", 0)), 'torch.device("cuda:0")'),
        "torch": (passing(torch.int8), "torch.int8"),
        "NoneType": (graph_text('x: "f32[2]"', "y: NoneType = x.sin()\nreturn (y,)"), "x0.sin()"),
        "fx_pytree": (unpacking, "def forward(x0, x1)"),
        "pytree": (unpacking, "return (x0,)"),
    }
    assert set(fx.graph._custom_builtins) <= set(samples)
    for name, (text, expected) in samples.items():
        assert name in text
        assert expected in shown(tmp_path, text)[0]
    boxed = printed(lambda graph, x, y: y, fx.graph._BoxedCodeGen())
    assert "next(" in boxed
    loader = "def load_args(reader):\n    reader.symint(3)\n    reader.symint(4)\n"
    assert "return (x1,)" in shown(tmp_path, f"{boxed}\n{loader}")[0]


def test_every_constant_of_torch(tmp_path):
    kinds = (torch.dtype, torch.layout, torch.memory_format, torch.qscheme)
    constants = list({value for value in vars(torch).values() if isinstance(value, kinds)})
    constants += [1j, complex(math.inf, -2), ..., slice(1, None), 'a"\n', -(2**63)]
    listing, _ = shown(tmp_path, passing(constants))
    assert all(str(value) in listing for value in constants if isinstance(value, kinds))
    short = torch.utils._dtype_abbrs.dtype_abbrs.values()
    listing, _ = shown(tmp_path, graph_text(", ".join(f'{a}_: "{a}[2]"' for a in short), "return"))
    assert all(f": {abbreviation}[2]" in listing for abbreviation in short)


def size_expressions(a, b):
    functions = [f for f in vars(size_functions).values() if isinstance(f, sympy.FunctionClass)]
    for function in functions:
        if function.__name__ in ("MinMaxBase", "Application", "IsNonOverlappingAndDenseIndicator"):
            continue
        real = size_functions.IntTrueDiv(b, a)
        for args in ((a > b, a, b), (a, b, b + 1), (real, 2), (a, b), (real,), (a,)):
            try:
                expression = function(*args)
                float(expression.subs({a: 7, b: 3}))
            except (TypeError, ValueError, AssertionError, AttributeError):
                continue
            if expression.free_symbols:
                yield expression
                break
    yield from (a > b, sympy.Eq(a, b), (a > b) & sympy.Ne(a, 7), (a < b) | (b < 5))
    yield sympy.Piecewise((a, a < b), (b, True))


def test_every_function_of_sizes_as_sympy_and_as_python(tmp_path):
    a, b = sympy.symbols("s0 s1", integer=True, positive=True)
    expressions = list(size_expressions(a, b))
    assert len(expressions) > 35
    for expression in expressions:
        value = expression.subs({a: 7, b: 3})
        expected = bool(value) if isinstance(value, sympy.logic.boolalg.Boolean) else float(value)
        forms = [str(expression)]
        with contextlib.suppress(NotImplementedError):
            forms.append(SymExprPrinter().doprint(expression))
        for form in forms:
            text = "s0 = 7\ns1 = 3\n" + graph_text(f'n: "Sym({form})"', "return (n,)")
            got = re.search(r"# x0: (.*)", shown(tmp_path, text)[0])[1]
            assert json.loads(got.lower()) == pytest.approx(expected), form


def test_every_method_of_the_input_reader(tmp_path):
    values = {
        "storage_hash": "None",
        "nbytes": "64",
        "device": "device(type='cpu')",
        "dtype_hint": "torch.int32",
        "dtype": "torch.int32",
        "storage": "buf0",
        "shape": "(2, 3)",
        "stride": "(1, 2)",
        "storage_offset": "1",
        "requires_grad": "False",
        "is_leaf": "True",
        "val": "5",
        "expr": "'s0'",
        "name": "'x'",
        "script_class_name": "'Queue'",
        "device_type": "'cuda'",
        "device_index": "0",
    }
    read = {"tensor": "i32[2, 3] strides=(1, 2) offset=1", "symint": "5", "const": "None"}

    def call(name):
        parameters = list(inspect.signature(getattr(InputReader, name)).parameters.values())[1:]
        named = [p.name for p in parameters if p.kind is not p.VAR_KEYWORD]
        return f"reader.{name}({', '.join(f'{key}={values[key]}' for key in named)})"

    methods = [name for name in vars(InputReader) if not name.startswith("_")]
    assert set(read) < set(methods)
    for name in set(methods) - {"storage"}:
        loader = f"def load_args(reader):\n    buf0 = {call('storage')}\n    {call(name)}\n"
        listing, warnings = shown(tmp_path, graph_text("x", "return (x,)") + loader)
        if name in read:
            assert f"# x0: {read[name]}" in listing
        else:
            assert "did not save" in warnings
            assert fxreduce("run", tmp_path / "graph.py")["outcome"] == "unsupported"


def higher_order_ops():
    """Each is registered when its module is imported."""
    root = Path(torch.__file__).parent
    defines = re.compile(rb"class \w+\([\w.]*(HigherOrderOperator|BaseHOP)\)")
    for path in root.rglob("*.py"):
        if "testing" not in path.parts and defines.search(path.read_bytes()):
            importlib.import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))
    return torch._ops._higher_order_ops


def test_every_higher_order_op(tmp_path):
    ops = higher_order_ops()
    refused = []
    for name, op in ops.items():
        if "cannot be run" in shown(tmp_path, calling(op, 2))[1]:
            ran = fxreduce("run", tmp_path / "graph.py")
            assert (ran.code, ran["outcome"]) == (125, "unsupported")
            assert name in ran["message"]
            refused.append(name)
    assert "inline_asm_elementwise" in refused
    assert not {"cond", "switch", "foreach_map", "print", "hints_wrapper"} & set(refused)


def test_the_op_of_a_later_torch_is_unsupported(tmp_path):
    text = graph_text('x: "f32[2]"', "return (torch.ops.higher_order.brand_new(x),)")
    ran = fxreduce("run", write(tmp_path / "graph.py", text))
    assert (ran.code, ran["outcome"]) == (125, "unsupported")
    assert UNKNOWN in ran["message"]
