version: 1
input: sliding_attention.py
tags: [zero_dim, gpu]
needs:
  gpu: true
expect:
  - outcome: pass
