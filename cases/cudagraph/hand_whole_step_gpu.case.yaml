version: 1
program: [hand_made.py, whole_step]
check: true
tags: [cudagraph, gpu]
needs:
  gpu: true
expect:
  - outcome: pass
