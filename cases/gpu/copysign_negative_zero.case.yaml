version: 1
program: copysign_negative_zero.py
link: https://github.com/pytorch/pytorch/issues/174172
tags: [gpu]
needs:
  gpu: true
  torch: ">=2.11"
expect:
  - outcome: exception
    signature: "AssertionError: Tensor-likes are not close"
