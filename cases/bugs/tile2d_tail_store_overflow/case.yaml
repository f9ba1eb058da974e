version: 1
input: repro.py
link: https://github.com/pytorch/pytorch/issues/196681
tags: [bug]
needs:
  vector_isa: true
expect:
  - torch: ">=2.8"
    outcome: crash
    signature:
      - "SIGSEGV in run [gelu, matmul, pad, permute]"
      - "SIGSEGV in run [matmul]"
