version: 1
program: state_fed_back_segv.py
link: https://github.com/pytorch/pytorch/issues/192748
tags: [cudagraph, gpu]
needs:
  gpu: true
  torch: ">=2.11"
expect:
  - outcome: crash
    signature: "SIGSEGV"
