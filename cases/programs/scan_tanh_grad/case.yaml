version: 1
program: repro.py
link: https://github.com/pytorch/pytorch/issues/195977
tags: [program]
needs:
  torch: ">=2.14"
expect:
  - torch: ">=2.14"
    outcome: exception
    signature: "BackendCompilerFailed in run: # raised"
