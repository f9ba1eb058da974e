version: 1
program: decode_with_growing_cache.py
link: https://github.com/pytorch/pytorch/issues/175557
tags: [cudagraph, gpu]
needs:
  gpu: true
  torch: ">=2.11"
expect:
  - outcome: exception
    signature: "RuntimeError: Error accessing tensor output of CUDAGraphs that has been overwritten by a subsequent run"
