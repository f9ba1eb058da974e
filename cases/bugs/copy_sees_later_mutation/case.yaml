version: 1
input: repro.py
link: https://github.com/pytorch/pytorch/issues/198131
tags: [bug]
expect:
  - torch: ">=2.5,<2.15"
    outcome: mismatch
    signature: "mismatch: values [setitem]"
