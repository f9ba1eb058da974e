version: 1
program: [hand_made.py, server]
check: true
tags: [cudagraph, gpu]
needs:
  gpu: true
expect:
  - outcome: pass
