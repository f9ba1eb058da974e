version: 1
input: repro.py
link: https://github.com/pytorch/pytorch/issues/159154
tags: [bug]
expect:
  - torch: ">=2.5,<=2.8"
    outcome: crash
    signature: "SIGSEGV in run [exp, mul, neg, sum]"
