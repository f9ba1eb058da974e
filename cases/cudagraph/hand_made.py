"""Programs that make CUDA graphs by hand, rightly or wrongly: `python hand_made.py NAME`.

Each needs a GPU, and prints whether its values were right. Comments such as `# made` and `# read`
mark the lines that `fxreduce check` should name.
"""

import copy
import sys

import torch
from torch import nn

WIDTH = 64


def randn(*shape):
    return torch.randn(*shape, device="cuda")


def network():
    return nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU(), nn.Linear(WIDTH, WIDTH)).cuda()


def close(a, b):
    return torch.allclose(a, b, atol=1e-3)


def capture(function, *args, pool=None):
    function(*args)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, pool=pool):
        result = function(*args)
    return graph, result


@torch.no_grad()
def freed_and_kept():
    """Two faults: a captured tensor is replaced, and results are kept across replays."""
    net, x, scale = network(), randn(4, WIDTH), randn(WIDTH)
    first = net(torch.zeros_like(x)) * scale
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = net(x) * scale  # made: freed_and_kept
    scale = randn(WIDTH)  # freed: freed_and_kept
    kept = []
    for step in range(3):
        x.fill_(step)
        graph.replay()  # replayed: freed_and_kept
        kept.append(y.detach())  # kept: freed_and_kept
    return close(kept[0].clone(), first)  # read: freed_and_kept


class Server:
    """A graph for each batch size, the largest first, in one pool and on one input buffer."""

    def __init__(self, model):
        self.inputs = randn(16, WIDTH)
        pool = torch.cuda.graph_pool_handle()
        self.graphs = {n: capture(model, self.inputs[:n], pool=pool) for n in (16, 8, 4, 2, 1)}

    def __call__(self, batch):
        graph, output = self.graphs[min(n for n in self.graphs if n >= len(batch))]
        self.inputs[: len(batch)].copy_(batch)
        graph.replay()
        return output[: len(batch)]


@torch.no_grad()
def server(how="eager"):
    net = network()
    serve = Server(torch.compile(net, dynamic=True) if how == "compiled" else net)
    batches = [randn(n, WIDTH) for n in (3, 16, 1, 7, 3, 2, 12, 1, 4)]
    cloned = [serve(batch).clone() for batch in batches]
    on_host = [serve(batch).cpu() for batch in batches]
    return all(
        close(a, net(batch)) and close(b, a.cpu()) for batch, a, b in zip(batches, cloned, on_host)
    )


@torch.no_grad()
def pipeline():
    """One graph feeds the next. A view from before the first replay names a static output."""
    x, pool = randn(4, WIDTH), torch.cuda.graph_pool_handle()
    encoder, decoder, template = network(), network(), randn(4, WIDTH)
    first, hidden = capture(encoder, x, pool=pool)
    second, out = capture(
        lambda h, like: decoder(h) + torch.ones_like(like), hidden, template, pool=pool
    )
    top, right = out[0], True
    del template, hidden
    for _ in range(3):
        x.normal_()
        first.replay()
        second.replay()
        right &= close(top, decoder(encoder(x))[0] + 1)
    return right


@torch.no_grad()
def pool_order():
    """The second graph's result lies where the first keeps a temporary."""
    x, pool = randn(4, WIDTH), torch.cuda.graph_pool_handle()
    first, _ = capture(lambda: x.sin().cos(), pool=pool)
    second, doubled = capture(lambda: x * 2, pool=pool)  # made: pool_order
    second.replay()
    first.replay()  # replayed: pool_order
    return close(doubled.clone(), x * 2)  # read: pool_order


def training(how="step"):
    """With `accumulate`, each gradient is an alias of what the next backward replay overwrites."""
    plain = nn.Sequential(network(), network())
    halves = copy.deepcopy(plain)
    samples = ((randn(4, WIDTH),), (randn(4, WIDTH).requires_grad_(),))
    graphed = nn.Sequential(*torch.cuda.make_graphed_callables(tuple(halves), samples))
    batches = [randn(4, WIDTH) for _ in range(4)]
    for model in (plain, graphed):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
        for batch in batches:
            loss = model(batch).square().mean()
            if how == "step":
                optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    return all(map(close, plain.parameters(), graphed.parameters()))


def whole_step():
    """The forward pass, the backward pass and the optimizer in one graph."""
    net, x = network(), randn(4, WIDTH)
    optimizer = torch.optim.Adam(net.parameters(), capturable=True)

    def step():
        optimizer.zero_grad()
        loss = net(x).square().mean()
        loss.backward()
        optimizer.step()
        return loss.detach()

    graph, loss = capture(step)
    losses = []
    for _ in range(3):
        graph.replay()
        losses.append(loss.item())
    return losses[0] > losses[1] > losses[2]


if __name__ == "__main__":
    torch.manual_seed(0)
    # Warm-up must not run on the default stream.
    with torch.cuda.stream(torch.cuda.Stream()):
        print("values are", "right" if globals()[sys.argv[1]](*sys.argv[2:]) else "wrong")
