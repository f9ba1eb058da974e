version: 1
input: repro.py
link: https://github.com/pytorch/pytorch/issues/197067
tags: [bug]
expect:
  - torch: ">=2.5"
    outcome: crash
    signature:
      - "SIGSEGV in run [getitem, sub]"
      - "SIGSEGV in run [sub]"
