version: 1
program: [hand_made.py, pool_order]
check: true
tags: [cudagraph, gpu]
needs:
  gpu: true
expect:
  - outcome: breach
    signature: shared-pool-order
