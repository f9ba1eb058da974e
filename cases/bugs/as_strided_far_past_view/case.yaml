version: 1
input: repro.py
link: https://github.com/pytorch/pytorch/issues/197431
tags: [bug]
expect:
  - torch: ">=2.5"
    outcome: crash
    signature:
      - "SIGSEGV in run [as_strided, repeat, sum]"
      - "SIGSEGV in run [repeat, sum]"
