version: 1
program: repro.py
link: https://github.com/pytorch/pytorch/issues/198081
tags: [program]
needs:
  torch: ">=2.14"
