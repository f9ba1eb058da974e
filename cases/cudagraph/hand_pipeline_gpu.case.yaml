version: 1
program: [hand_made.py, pipeline]
check: true
tags: [cudagraph, gpu]
needs:
  gpu: true
expect:
  - outcome: pass
