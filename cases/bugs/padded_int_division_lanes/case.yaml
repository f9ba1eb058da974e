version: 1
input: repro.py
link: https://github.com/pytorch/pytorch/issues/191968
tags: [bug]
needs:
  vector_isa: true
expect:
  - torch: ">=2.5"
    outcome: crash
    signature: "SIGFPE in run [div, pad]"
