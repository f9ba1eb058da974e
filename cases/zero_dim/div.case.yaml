version: 1
input: div.py
tags: [zero_dim, gpu]
needs:
  gpu: true
expect:
  - outcome: pass
