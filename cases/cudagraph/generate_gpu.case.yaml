version: 1
program: [generate.py]
check: true
tags: [cudagraph, gpu]
needs:
  gpu: true
expect:
  - outcome: pass
