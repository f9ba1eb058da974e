"""After-Dynamo scripts whose graphs call layers of torch.nn."""

import runpy
import subprocess

import pytest
import torch
from support import FXREDUCE, fxreduce, write
from torch import nn
from torch._dynamo.debug_utils import NNModuleToString

CLOSING = """
mod = Repro()

def load_args(reader):
    buf0 = reader.storage(None, 576, dtype_hint=torch.int64)
    reader.tensor(buf0, (2, 6, 6), dtype=torch.int64, is_leaf=True)

if __name__ == '__main__':
    from torch._dynamo.repro.after_dynamo import run_repro
    run_repro(mod, load_args, accuracy=False, command='minify', autocast=False, backend='inductor')
"""


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        shared = nn.Linear(6, 6, bias=False)
        self.layers = nn.Sequential(
            nn.Embedding(9, 8, padding_idx=0),
            nn.Conv2d(6, 4, (3, 2), stride=(1, 2), padding=1, groups=2),
            nn.BatchNorm2d(4, eps=0.1, momentum=None),
            nn.LeakyReLU(0.3),
            nn.Conv2d(4, 4, 3, padding="same", dilation=2, bias=False),
            nn.GroupNorm(2, 4),
            nn.MaxPool2d(2, ceil_mode=True),
            nn.AvgPool2d(2, stride=1, padding=1),
            nn.AdaptiveAvgPool2d((1, 3)),
            nn.Flatten(2),
            nn.ConvTranspose1d(4, 2, 2, stride=2, groups=2),
            nn.BatchNorm1d(2, affine=False, track_running_stats=False),
            shared,
            nn.GELU(approximate="tanh"),
            nn.Identity(),
            shared,
            nn.LayerNorm((2, 6)),
            nn.Linear(6, 4),
            nn.Dropout(0.25),
            nn.GLU(),
            nn.Tanh(),
            nn.Softmax(-1),
        )

    def forward(self, x):
        x = self.layers(x)
        # A real bug in one of Inductor's passes.
        return (x * x.new_full((), 3.0).cumsum(0),)


def launcher(model, folder):
    """As Dynamo would write it, with each layer an attribute of the root."""
    traced = torch.fx.symbolic_trace(model)
    held = {}
    for node in traced.graph.find_nodes(op="call_module"):
        layer = traced.get_submodule(node.target)
        node.target = node.target.replace(".", "_")
        held[node.target] = layer
    flat = torch.fx.GraphModule(held, traced.graph)
    text = NNModuleToString.convert(flat, allow_unsafe_repr=True)
    return write(folder / "minifier_launcher.py", text + CLOSING)


@pytest.mark.slow
def test_layers_become_calls_that_compute_the_same(tmp_path):
    model = Model()
    ran = fxreduce("minify", launcher(model, tmp_path), "-o", tmp_path / "out", "--reduce", "false")
    assert (ran["exception"], ran["verified"]) == ("IndexError", True)

    script = runpy.run_path(str(tmp_path / "out/repro.py"))
    x, *weights = script["make_inputs"]()
    with torch.no_grad():
        for parameter, weight in zip(model.parameters(), weights, strict=True):
            assert parameter.shape == weight.shape
            parameter.copy_(weight)
    torch.manual_seed(0)
    expected = model(x)
    torch.manual_seed(0)
    torch.testing.assert_close(script["forward"](x, *weights), expected)


def test_a_layer_that_cannot_be_rebuilt_is_named(tmp_path):
    model = Model()
    model.layers[3] = nn.LSTM(2, 2)
    ran = fxreduce("run", launcher(model, tmp_path))
    assert (ran.code, ran["outcome"]) == (125, "unsupported")
    assert "self.layers_3 is a module that cannot be rebuilt" in ran["message"]


# Each is how a person would write the layer, and the shapes that it is called with.
WRITTEN = {
    "nn.Sequential(nn.Conv2d(2, 4, 3, 2, 1, 1, 2, False), nn.ReLU(True), nn.Flatten())": [
        (1, 2, 5, 5)
    ],
    "torch.nn.ConvTranspose2d(2, 2, 3, 2, 1, 1)": [(1, 2, 3, 3)],
    "torch.nn.modules.linear.Linear(3, 2, False)": [(2, 3)],
    "nn.BatchNorm1d(3, 0.5).eval()": [(4, 3)],
    "nn.InstanceNorm1d(2, affine=True)": [(2, 2, 3)],
    "nn.RMSNorm(3, 0.1)": [(2, 3)],
    "nn.PReLU(3)": [(2, 3)],
    "nn.Dropout2d(0.5).eval()": [(1, 2, 3, 3)],
    "nn.ConstantPad2d(1, 3.0)": [(2, 3)],
    "nn.ReflectionPad1d((1, 2))": [(2, 3)],
    "nn.Upsample(scale_factor=2, mode='bilinear')": [(1, 1, 2, 2)],
    "nn.AvgPool1d(2, 1, 1)": [(2, 4)],
    "nn.Threshold(0.1, 5)": [(2, 3)],
    "nn.MSELoss(reduction='sum')": [(2, 3), (2, 3)],
    "nn.HuberLoss('none', 0.5)": [(2, 3), (2, 3)],
    "nn.CrossEntropyLoss()": [(2, 3), (2, 3)],
    "nn.CosineSimilarity(0)": [(2, 3), (2, 3)],
}


@pytest.mark.parametrize("written", WRITTEN)
def test_a_layer_written_by_hand_computes_the_same(tmp_path, written):
    inputs = [torch.randn(shape) for shape in WRITTEN[written]]
    names = ", ".join(f"x{i}" for i in range(len(inputs)))
    script = f"""class Repro(torch.nn.Module):
    def __init__(self):
        self.layer = {written}
    def forward(self, {names}):
        return self.layer({names})
args = [{", ".join(f"torch.randn{shape}" for shape in WRITTEN[written])}]
"""
    listing = subprocess.check_output(
        [FXREDUCE, "show", write(tmp_path / "g.py", script)], text=True
    )
    layer = eval(written)
    held = [*layer.named_buffers(), *layer.named_parameters()]
    weights = [value for name, value in held if "num_batches" not in name]
    constants = len(weights) - len(list(layer.parameters()))
    scope = {"torch": torch} | {f"c{i}": weights[i] for i in range(constants)}
    exec(listing[listing.index("def forward") :], scope)
    torch.testing.assert_close(scope["forward"](*inputs, *weights[constants:])[0], layer(*inputs))
