version: 1
input: scheduler_step.py
tags: [zero_dim, gpu]
needs:
  gpu: true
expect:
  - outcome: pass
