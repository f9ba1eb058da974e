version: 1
input: repro.py
link: https://github.com/pytorch/pytorch/issues/181618
tags: [bug]
needs:
  vector_isa: true
expect:
  - torch: "==2.8"
    outcome: crash
    signature: "SIGSEGV in run [group_norm, sum]"
