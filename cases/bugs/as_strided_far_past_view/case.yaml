version: 1
input: repro.py
link: https://github.com/pytorch/pytorch/issues/197431
tags: [bug]
expect:
  - torch: ">=2.5,<2.15"
    outcome: crash
    signature:
      - "SIGSEGV in run [as_strided, repeat, sum]"
      - "SIGSEGV in run [repeat, sum]"
  - torch: ">=2.15"
    outcome: exception
    signature: "NotImplementedError in lowering: # requires # elements but # holds only # This happens when a tensor aliasing a larger storage is realized as its own buffer clone the base and re-derive the vie... @ as_strided < wrapped"
