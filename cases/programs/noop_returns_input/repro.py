"""Dividing by 1.0 returns the input itself."""

import torch

logits = torch.ones(4)
torch.compile(lambda x: x / 1.0)(logits).zero_()
torch.testing.assert_close(logits, torch.ones(4))
