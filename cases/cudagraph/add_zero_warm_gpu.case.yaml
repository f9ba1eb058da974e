version: 1
scenario: scenarios/add_zero_warm.yaml
tags: [cudagraph, gpu]
settings:
  runtime: trees
needs:
  gpu: true
expect:
  - outcome: pass
