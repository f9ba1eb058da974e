version: 1
program: repro.py
link: https://github.com/pytorch/pytorch/issues/193932
tags: [program]
needs:
  torch: ">=2.14"
expect:
  - torch: ">=2.14,<2.15"
    outcome: exception
    signature: "TypeError in run: Multiple dispatch failed for # all __torch_dispatch__ handlers returned NotImplemented"
