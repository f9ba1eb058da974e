version: 1
program: repro.py
link: https://github.com/pytorch/pytorch/issues/189189
tags: [program, slow]
needs:
  torch: ">=2.14"
expect:
  - torch: ">=2.14,<2.15"
    outcome: exception
    signature: "RuntimeError in run: Mismatch between ints consumed and num_ints got int_id # num_ints #"
