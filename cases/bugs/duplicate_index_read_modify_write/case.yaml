version: 1
input: repro.py
link: https://github.com/pytorch/pytorch/issues/138908
tags: [bug]
expect:
  - torch: "==2.5"
    outcome: mismatch
    signature: "mismatch: values [getitem, setitem]"
