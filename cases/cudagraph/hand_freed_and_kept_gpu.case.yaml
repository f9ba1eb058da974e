version: 1
program: [hand_made.py, freed_and_kept]
check: true
tags: [cudagraph, gpu]
needs:
  gpu: true
expect:
  - outcome: breach
    signature: captured-memory-alive, no-stale-read
