"""Programs that keep CUDA graph outputs, rightly or wrongly: `python app.py NAME`.

Each works on a GPU or a CPU. The comments `# made`, `# killed` and `# read` mark the lines that
`fxreduce check` should name.
"""

import math
import sys

import torch
from torch import nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
mark_step = torch.compiler.cudagraph_mark_step_begin


def graphed(function):
    return torch.compile(function, mode="reduce-overhead")


def randn(*shape):
    return torch.randn(*shape, device=DEVICE)


@graphed
def cube(x):
    return x * x * x  # made: hold


def to_cupy(tensor):
    import cupy

    return cupy.from_dlpack(tensor)


KEEPERS = {
    "output": lambda out: out,
    "detach": lambda out: out.detach(),
    "slice": lambda out: out[1:],
    "data": lambda out: out.data,
    "contiguous": lambda out: out.contiguous(),
    "dlpack": torch.from_dlpack,
    "cupy": to_cupy,
    "clone": lambda out: out.clone(),
    "add_zero": lambda out: out + 0,
    "cpu": lambda out: out.cpu(),
}


def hold(how, warm_up_calls="0"):
    for _ in range(int(warm_up_calls)):
        cube(randn(8, 8))
    kept = KEEPERS[how](cube(randn(8, 8)))
    cube(randn(8, 8))  # killed: hold
    print(kept.sum())  # read: hold


class SinePositionEncoding(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.features = features
        self.cache = {}

    def forward(self, x):
        batch, _, height, width = x.shape
        if (height, width) in self.cache:
            return self.cache[height, width][None].repeat(batch, 1, 1, 1)
        periods = 10000 ** (torch.arange(self.features // 4, device=x.device) / self.features)
        ones = x.new_ones(batch, height, width, 1)
        rows = ones.cumsum(1) / height * math.tau / periods
        columns = ones.cumsum(2) / width * math.tau / periods
        table = torch.cat([rows.sin(), rows.cos(), columns.sin(), columns.cos()], 3)
        position = table.permute(0, 3, 1, 2).contiguous()  # made: sam2
        self.cache[height, width] = position[0]
        return position


class ImageEncoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk = nn.Conv2d(3, 16, 4, stride=4)
        self.position_encoding = SinePositionEncoding(16)

    def forward(self, image):
        features = self.trunk(image).relu()
        return features, self.position_encoding(features)


@torch.no_grad()
def sam2(remedy=""):
    encoder = ImageEncoder().to(DEVICE)
    if remedy == "fill_cache":
        encoder(randn(1, 3, 16, 16))
    encoder = graphed(encoder)
    for _ in range(3):
        if remedy == "mark":
            mark_step()
        outputs = encoder(randn(1, 3, 16, 16))  # killed: sam2  # read: sam2
        if remedy == "clone":
            outputs = [output.clone() for output in outputs]
        print(sum(output.sum() for output in outputs))


class TransformerLayer(nn.Module):
    """Self-attention within each image, then cross-attention between the two."""

    def __init__(self, width):
        super().__init__()
        self.within = nn.Linear(width, width)
        self.between = nn.Linear(width, width)

    def forward(self, a, b):
        a, b = (x + (self.within(x) @ x.mT).softmax(-1) @ x for x in (a, b))
        similarity = self.between(a) @ self.between(b).mT
        return a + similarity.softmax(-1) @ b, b + similarity.mT.softmax(-1) @ a  # made: lightglue


def match(layers, a, b, remedy):
    for layer in layers:
        if remedy == "mark_layers":
            mark_step()
        a, b = layer(a, b)  # killed: lightglue  # read: lightglue
        if remedy == "clone":
            a, b = a.clone(), b.clone()
    return a @ b.mT


def lightglue(remedy=""):
    layers = [graphed(TransformerLayer(8).to(DEVICE)) for _ in range(3)]
    if remedy == "mark_once":
        mark_step()
    for _ in range(3):
        if remedy == "mark_iterations":
            mark_step()
        with torch.set_grad_enabled(remedy == "gradients"):
            scores = match(layers, randn(1, 6, 8), randn(1, 6, 8), remedy)  # iteration: lightglue
        print(scores.sum())


def alias_chain(remedy=""):
    w = nn.Parameter(randn(8, 8))
    project = graphed(lambda x: (w.T @ x, w.T, w[0:4]))  # made: alias_chain
    top_rows = graphed(lambda y: y[0:4])
    if remedy == "mark_once":
        mark_step()
    product, transposed, rows = project(randn(8, 8))
    top = top_rows(product)
    top.sum().backward()
    project(randn(8, 8))  # killed: alias_chain
    print(transposed.sum(), rows.sum())
    print(top.sum())  # read: alias_chain


def small_model():
    return nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 2)).to(DEVICE)


def training(steps="20"):
    model = small_model()
    optimizer = torch.optim.Adam(model.parameters())
    forward = graphed(model)
    losses = []
    for _ in range(int(steps)):
        optimizer.zero_grad()
        loss = forward(randn(4, 8)).square().mean()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    print(losses[-1])


@torch.inference_mode()
def inference(steps="20"):
    forward = graphed(small_model().eval())
    total, kept = 0, []
    for _ in range(int(steps)):
        logits = forward(randn(4, 8))
        total = total + logits.softmax(-1)[:, 0]
        kept.append(logits.cpu())
    print(total, torch.cat(kept).mean())


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
