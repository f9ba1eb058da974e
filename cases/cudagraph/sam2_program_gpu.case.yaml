version: 1
program: [app.py, sam2]
tags: [cudagraph, gpu]
needs:
  gpu: true
  torch: ">=2.11"
expect:
  - outcome: exception
    signature: "RuntimeError: Error accessing tensor output of CUDAGraphs that has been overwritten by a subsequent run"
