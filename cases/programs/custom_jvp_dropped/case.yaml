version: 1
program: repro.py
link: https://github.com/pytorch/pytorch/issues/192985
tags: [program]
needs:
  torch: ">=2.14"
expect:
  - torch: ">=2.14,<2.16"
    outcome: exception
    signature: "AssertionError in run: Tensor-likes are not close"
