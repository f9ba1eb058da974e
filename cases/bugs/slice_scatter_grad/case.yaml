version: 1
input: repro.py
link: https://github.com/pytorch/pytorch/issues/180164
tags: [bug]
expect:
  - torch: ">=2.5,<=2.8"
    outcome: mismatch
    signature: "mismatch: values [slice_scatter]"
