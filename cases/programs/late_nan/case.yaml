version: 1
program: repro.py
link: https://github.com/pytorch/pytorch/issues/198057
tags: [program, slow]
needs:
  vector_isa: true
expect:
  - outcome: exception
    signature: "AssertionError: the loss is NaN"
