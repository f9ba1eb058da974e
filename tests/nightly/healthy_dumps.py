"""Compiles healthy programs as far as Inductor's door, and keeps the dumps that torch writes there.

Usage: healthy_dumps.py FOLDER {ops,programs,models}. No kernel is built: each graph is run by
eager mode. FOLDER gets a case for each dump, and covered.json with the names of what was compiled.
"""

import json
import math
import sys
import warnings
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import _higher_order_ops as higher_order
from torch._dynamo.repro.after_aot import save_graph_repro
from torch._dynamo.repro.after_dynamo import generate_dynamo_fx_repro_string
from torch._functorch.aot_autograd import make_boxed_func
from torch._inductor.compile_fx import compile_fx
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree as pytree
from torch.utils.checkpoint import checkpoint

OPS_IN_A_DUMP = 24


def new_case(folder, file):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "case.yaml").write_text(f"input: {file}\n")
    return folder / file


class Dumper:
    """A backend for torch.compile. With `data`, a dump is written at the call, with its values.
    With `every_form`, the annotated form and the script after Dynamo are written too.
    """

    def __init__(self, folder, name, data=False, every_form=False):
        self.folder, self.name, self.data, self.every_form = folder, name, data, every_form
        self.count = 0

    def __call__(self, module, inputs):
        if self.every_form:
            script = generate_dynamo_fx_repro_string(module, inputs, "inductor")
            self.new_file("dynamo", "minifier_launcher.py").write_text(script)
        return compile_fx(module, inputs, inner_compile=self.inner)

    def new_file(self, form, file):
        self.count += 1
        return new_case(self.folder / f"{self.name}-{self.count}-{form}", file)

    def inner(self, module, inputs, **_):
        if not self.data:
            self.write(module, inputs)

        def call(*args):
            if self.data:
                self.write(module, args)
            return module(*args)

        return make_boxed_func(call)

    def write(self, module, inputs):
        path = self.new_file("aot", "fx_graph_runnable.py")
        store = str(path.parent / "checkpoints") if self.data else None
        with path.open("w") as file:
            save_graph_repro(file, module, inputs, "inductor", save_dir=store, stable_hash=True)
        if self.every_form:
            text = module.print_readable(False, include_stride=True, include_device=True)
            self.new_file("readable", "fx_graph_readable.py").write_text(text)


class Sample:
    """One call of an op, as a function of its tensors."""

    def __init__(self, op, given):
        self.op = op
        self.leaves, self.spec = pytree.tree_flatten((given.input, given.args, given.kwargs))
        self.tensors = [x.clone() for x in self.leaves if torch.is_tensor(x)]

    def __call__(self, *tensors):
        given = iter(tensors)
        leaves = [next(given) if torch.is_tensor(x) else x for x in self.leaves]
        first, args, kwargs = pytree.tree_unflatten(leaves, self.spec)
        results = pytree.tree_leaves(self.op.op(first, *args, **kwargs))
        return [x for x in results if torch.is_tensor(x)]

    def takes_any_floats(self):
        try:
            self(*(torch.randn_like(x) if x.is_floating_point() else x for x in self.tensors))
        except RuntimeError:
            return False
        return True


def sample_of(op):
    """None for an op that makes no graph: its sizes depend on data, or it gives no dense tensor."""
    dtype = next((d for d in (torch.float32, torch.int64) if op.supports_dtype(d, "cpu")), None)
    try:
        samples = (Sample(op, given) for given in op.sample_inputs("cpu", dtype))
        sample = next(s for s in samples if s.tensors and 1 < s.tensors[0].numel() < 2000)
        values = sample.tensors + sample(*(x.clone() for x in sample.tensors))
        traced = make_fx(sample, tracing_mode="fake")(*sample.tensors)
    except Exception:
        return None
    dense = all(x.layout == torch.strided for x in values) and len(values) > len(sample.tensors)
    sized = not any(node.meta.get("unbacked_bindings") for node in traced.graph.nodes)
    return sample if dense and sized else None


def dump_samples(folder, name, samples, data):
    """Returns the names of the ops that torch compiled."""

    def together(*tensors):
        given = iter(tensors)
        return [y for sample in samples for y in sample(*(next(given) for _ in sample.tensors))]

    tensors = [x.clone() for sample in samples for x in sample.tensors]
    try:
        with torch.no_grad():
            module = make_fx(together, tracing_mode="fake")(*tensors)
            Dumper(folder, name, data)(module, tensors)(*tensors)
    except Exception:
        half = len(samples) // 2
        parts = {"a": samples[:half], "b": samples[half:]} if half else {}
        return [
            op for k, part in parts.items() for op in dump_samples(folder, name + k, part, data)
        ]
    return [sample.op.name for sample in samples]


def ops(folder):
    from torch.testing._internal.common_methods_invocations import op_db

    plain = (op for op in op_db if not op.variant_test_name and not op.name.startswith("__"))
    samples = list(filter(None, map(sample_of, plain)))
    picky = [sample for sample in samples if not sample.takes_any_floats()]
    easy = [sample for sample in samples if sample not in picky]
    covered = dump_samples(folder, "ops-with-data", picky, True)
    for start in range(0, len(easy), OPS_IN_A_DUMP):
        covered += dump_samples(
            folder, f"ops{start:03}", easy[start : start + OPS_IN_A_DUMP], False
        )
    return covered


def branch_on_data(x):
    return torch.cond(x.sum() > 0, lambda y: y.sin(), lambda y: y.cos(), (x,))


def branch_on_size(x):
    return torch.cond(x.shape[0] > 4, lambda y: y.sin(), lambda y: y.cos(), (x,))


def loop(x):
    start = (torch.tensor(0), x.detach())
    return torch.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y.sin()), start)[1]


def loop_with_gradient(x):
    return torch.while_loop(
        lambda i, y: i < 3, lambda i, y: (i + 1, y.sin()), (torch.tensor(0), x)
    )[1]


def mapped(x):
    return higher_order.map(lambda row: row.sin(), x.detach())


def recomputed(x):
    return checkpoint(lambda y: F.dropout(y.sin(), 0.5).cos(), x, use_reentrant=False)


def resized(x):
    return F.interpolate(x[None, None], scale_factor=1.5, mode="bilinear")


def sized_by_arithmetic(x):
    rows = x.shape[0]
    return torch.cat([x, x[: rows // 2]]).flatten()[1:] / rows**0.5 * max(rows, 3)


def sized_by_data(x):
    return x[x > 0].sin()


def mutating(x):
    y = x.detach()
    y[1:].mul_(2)
    return y.t()


@torch.compiler.nested_compile_region
def region(x):
    return x.sin() * 2


def repeated_region(x):
    return region(region(x))


def scanned(x):
    def step(carried, row):
        return carried + row, carried * row

    return higher_order.scan(step, torch.zeros(7), x.detach())[1]


def switched(x):
    branches = [lambda y: y.sin(), lambda y: y.cos(), lambda y: y.exp()]
    return higher_order.switch(x.argmax() % 3, branches, (x.detach(),))


def each_mapped(x):
    return higher_order.foreach_map(torch.add, [x.detach()], [x.detach().sin()])[0]


def printing(x):
    higher_order.print("sum {total}", total=x.sum())
    return x.sin()


def sized_by_item(x):
    count = (x > 0).sum().item()
    torch._check(count >= 2)
    return x.new_ones(count, 3) * x[0, :3]


def rounded_sizes(x):
    rows, columns = x.shape
    return x[: math.floor(rows / 2), : math.ceil(columns / 3)] * round(rows / 4) * abs(2 - rows)


def repeated_by_data(x):
    return x.repeat_interleave((x[:, 0] > 0).long() + 1, dim=0)


class Exported(torch.nn.Module):
    def __init__(self, program):
        super().__init__()
        self.program = program

    def forward(self, x):
        return self.program(x)


def programs(folder):
    torch._dynamo.config.capture_dynamic_output_shape_ops = True
    torch._dynamo.config.capture_scalar_outputs = True
    static = [branch_on_data, loop, mapped, scanned, switched, each_mapped, printing]
    static += [loop_with_gradient, recomputed, mutating, repeated_region]
    dynamic = [branch_on_size, resized, sized_by_arithmetic, rounded_sizes]
    dynamic += [sized_by_data, sized_by_item, repeated_by_data]
    for program in static + dynamic:
        backend = Dumper(folder, program.__name__, every_form=True)
        compiled = torch.compile(program, backend=backend, dynamic=program in dynamic)
        result = compiled(torch.randn(6, 7, requires_grad=True))
        if result.requires_grad:
            result.sum().backward()
    for program in (branch_on_data, loop, mapped, resized, sized_by_data):
        exported = torch.export.export(Exported(program), (torch.randn(6, 7),))
        torch.export.save(exported, new_case(folder / f"{program.__name__}-pt2", "model.pt2"))
        printed = new_case(folder / f"{program.__name__}-module", "module.py")
        printed.write_text(exported.module().print_readable(False))
    return [program.__name__ for program in static + dynamic]


def models(folder):
    import transformers

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = sizes | {"vocab_size": 64, "intermediate_size": 32, "pad_token_id": 0}
    decoder = text | {"num_key_value_heads": 1, "head_dim": 8, "use_cache": False}
    configs = {
        "bert": text,
        "roberta": text,
        "albert": text | {"embedding_size": 8},
        "gpt2": sizes | {"vocab_size": 64, "use_cache": False},
        "llama": decoder,
        "qwen2": decoder,
        "gemma": decoder,
        "vit": sizes | {"intermediate_size": 32, "image_size": 16, "patch_size": 8},
        "resnet": {"embedding_size": 8, "hidden_sizes": [8], "depths": [1]},
        "convnext": {"num_stages": 1, "hidden_sizes": [8], "depths": [1]},
    }
    for name, config in configs.items():
        model = transformers.AutoModel.from_config(
            transformers.AutoConfig.for_model(name, **config)
        )
        words = model.main_input_name == "input_ids"
        given = torch.randint(1, 64, (2, 8)) if words else torch.randn(2, 3, 16, 16)
        training = name in ("bert", "resnet")
        torch._dynamo.reset()
        with torch.set_grad_enabled(training):
            compiled = torch.compile(
                model.train(training), backend=Dumper(folder, name), dynamic=name == "llama"
            )
            result = compiled(given).last_hidden_state
        if training:
            result.sum().backward()
    return list(configs)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    torch._inductor.config.fx_graph_cache = False
    torch._functorch.config.enable_autograd_cache = False
    out = Path(sys.argv[1]).absolute()
    names = {"ops": ops, "programs": programs, "models": models}[sys.argv[2]](out)
    (out / "covered.json").write_text(json.dumps(sorted(set(names))))
