version: 1
program: repro.py
link: https://github.com/pytorch/pytorch/pull/185108
tags: [program]
needs:
  torch: ">=2.14"
expect:
  - torch: ">=2.14"
    outcome: exception
    signature: "AssertionError in run: the buffer holds a FakeTensor"
