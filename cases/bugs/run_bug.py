"""An ordinary torch.compile program that hits one bug, alone or buried in a transformer.

    python run_bug.py NAME/bug.py [--layers N] [--seed S] [--check] [--device cuda]

With --layers, the buggy function sits at a seeded depth among N transformer blocks (about 44 ATen
ops each). Its results feed the later blocks, and its float inputs depend on the earlier ones,
unless the bug's file sets EXACT_INPUTS. With --check, a result that differs from eager exits 1.
"""

import argparse
import importlib
import random
import sys
from pathlib import Path

import torch
import torch._inductor.config
import torch.nn.functional as F
from torch.utils._pytree import tree_leaves

WIDTH, HEADS, TOKENS = 32, 4, 8


class Block(torch.nn.Module):
    def __init__(self, activation):
        super().__init__()
        self.activation = activation
        self.norm1, self.norm2 = torch.nn.LayerNorm(WIDTH), torch.nn.LayerNorm(WIDTH)
        self.qkv, self.out = torch.nn.Linear(WIDTH, 3 * WIDTH), torch.nn.Linear(WIDTH, WIDTH)
        self.up, self.down = torch.nn.Linear(WIDTH, 2 * WIDTH), torch.nn.Linear(2 * WIDTH, WIDTH)

    def forward(self, h):
        q, k, v = self.qkv(self.norm1(h)).view(2, TOKENS, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        h = h + self.out(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))
        return h + self.down(self.activation(self.up(self.norm2(h))))


def bury(fn, layers, seed, exact_inputs, device):
    rng = random.Random(seed)
    torch.manual_seed(seed)
    blocks = [
        Block(rng.choice([F.gelu, F.silu, torch.tanh])).requires_grad_(False).to(device)
        for _ in range(layers)
    ]
    depth = rng.randrange(1, max(layers, 2))
    tokens = torch.randn(2, TOKENS, WIDTH).to(device)

    def model(*args):
        h = tokens
        for block in blocks[:depth]:
            h = block(h)
        if not exact_inputs:
            one = h.isfinite().all()
            args = [a * one if a.is_floating_point() else a for a in args]
        results = fn(*args)
        for result in tree_leaves(results):
            if isinstance(result, torch.Tensor) and not result.is_complex():
                h = h + result.detach().float().nan_to_num().mean().tanh()
        for block in blocks[depth:]:
            h = block(h)
        return results, h

    return model


def observe(fn, bug, device):
    """Everything a caller can see: results, the inputs afterwards, and gradients."""
    inputs = [x.to(device) if device else x for x in bug["make_inputs"]()]
    torch.manual_seed(0)
    results = [r for r in tree_leaves(fn(*inputs)) if isinstance(r, torch.Tensor)]
    if not bug.get("BACKWARD"):
        return [*results, *inputs]
    sum(r.sum() for r in results if r.requires_grad).backward()
    return [*results, *inputs, *(i.grad for i in inputs if i.requires_grad)]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("bug", type=Path)
    parser.add_argument("--layers", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--device")
    options = parser.parse_args()

    sys.path.insert(0, str(options.bug.parent))
    bug = vars(importlib.import_module(options.bug.stem))
    fn = bug["fn"]
    if options.layers:
        fn = bury(fn, options.layers, options.seed, bug.get("EXACT_INPUTS", False), options.device)
    with torch._inductor.config.patch(bug.get("INDUCTOR_CONFIG", {})):
        compiled = observe(
            torch.compile(fn, fullgraph=True, **bug.get("COMPILE_KWARGS", {})), bug, options.device
        )
    if options.device == "cuda":
        torch.cuda.synchronize()
    if options.check:
        torch.testing.assert_close(
            compiled, observe(fn, bug, options.device), rtol=1e-3, atol=1e-3, equal_nan=True
        )


if __name__ == "__main__":
    main()
