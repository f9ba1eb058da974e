version: 1
program: llama_1b_wrong_sign.py
link: https://github.com/pytorch/pytorch/issues/174172
tags: [gpu]
needs:
  gpu: true
  torch: ">=2.11"
expect:
  - outcome: exception
    signature: "AssertionError: relative error #"
