# An INJECTED FAULT: the bug is long fixed, and put_fault_back.py puts it back.
version: 1
input: scheduler_step.py
tags: [zero_dim, gpu, injected]
settings:
  import: put_fault_back.py
needs:
  gpu: true
expect:
  - outcome: crash
    signature: SIGSEGV in run
