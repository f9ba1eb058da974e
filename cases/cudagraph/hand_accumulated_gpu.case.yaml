version: 1
program: [hand_made.py, training, accumulate]
check: true
tags: [cudagraph, gpu]
needs:
  gpu: true
expect:
  - outcome: breach
    signature: no-stale-read
