version: 1
program: [hand_made.py, training]
check: true
tags: [cudagraph, gpu]
needs:
  gpu: true
expect:
  - outcome: pass
