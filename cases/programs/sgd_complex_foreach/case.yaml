version: 1
program: repro.py
link: https://github.com/pytorch/pytorch/issues/197094
tags: [program]
needs:
  torch: ">=2.14"
expect:
  - torch: ">=2.14,<2.16"
    outcome: exception
    signature: "InductorError in run: AssertionError # function # is not an OpOverload"
