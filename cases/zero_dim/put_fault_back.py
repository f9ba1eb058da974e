"""An INJECTED FAULT: puts the 0-d scalar bug of 2022 back into the real Inductor.

A pointwise op once took its device from its first input. For `div(cpu_0d, cuda_tensor)` that gave
a CPU kernel pointers to GPU memory. The fix prefers an input that is on a GPU; here none is.
"""

from torch._inductor import lowering

lowering.is_gpu = lambda device: False
