version: 1
program: repro.py
link: https://github.com/pytorch/pytorch/issues/189189
tags: [program, slow]
needs:
  torch: ">=2.14"
