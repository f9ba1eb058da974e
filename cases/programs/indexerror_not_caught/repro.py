"""An IndexError from a tensor op skips the function's own handler."""

import torch


def pick(x):
    try:
        return x.select(0, 9)
    except IndexError:
        return x.mean(0)


torch.compile(pick, backend="eager")(torch.randn(4, 8))
