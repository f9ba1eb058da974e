version: 1
input: repro.py
link: https://github.com/pytorch/pytorch/issues/198057
tags: [bug]
needs:
  vector_isa: true
expect:
  - torch: ">=2.5"
    outcome: mismatch
    signature: "mismatch: values [mod]"
