version: 1
program: repro.py
link: https://github.com/pytorch/pytorch/pull/185108
tags: [program]
needs:
  torch: ">=2.14"
