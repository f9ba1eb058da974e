version: 1
program: eigh_while_recording.py
link: https://github.com/pytorch/pytorch/issues/195731
tags: [cudagraph, gpu]
needs:
  gpu: true
  torch: ">=2.11"
expect:
  - outcome: exception
    signature: "CUDA capture"
