"""An AOTInductor package cannot subtract complex tensors."""

import tempfile

import torch


class Net(torch.nn.Module):
    def forward(self, a, b):
        return a - b


args = torch.randn(2, 6, dtype=torch.complex64).unbind()
with tempfile.TemporaryDirectory() as folder:
    exported = torch.export.export(Net(), args)
    path = torch._inductor.aoti_compile_and_package(exported, package_path=folder + "/net.pt2")
    torch._inductor.aoti_load_package(path)(*args)
