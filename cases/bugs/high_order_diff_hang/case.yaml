version: 1
input: repro.py
link: https://github.com/pytorch/pytorch/issues/147075
tags: [bug, slow]
expect:
  - torch: ">=2.5"
    outcome: timeout
    signature: "timeout while compiling"
