"""An LSTM cannot be exported with a dynamic length."""

import torch

length = torch.export.Dim("length", min=2, max=64)
torch.export.export(torch.nn.LSTM(8, 6), (torch.randn(5, 2, 8),), dynamic_shapes=({0: length},))
