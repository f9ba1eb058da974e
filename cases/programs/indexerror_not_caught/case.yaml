version: 1
program: repro.py
link: https://github.com/pytorch/pytorch/issues/198192
tags: [program]
needs:
  torch: ">=2.14"
expect:
  - torch: ">=2.14"
    outcome: exception
    signature: "IndexError in run: # index # out of range for tensor of size # at dimension #"
