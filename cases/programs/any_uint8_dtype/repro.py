"""any() of uint8 returns bool."""

import torch

x = torch.ones(4, 8, dtype=torch.uint8)
torch.testing.assert_close(torch.compile(lambda x: x.any(1))(x), x.any(1))
