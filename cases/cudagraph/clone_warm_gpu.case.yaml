version: 1
scenario: scenarios/clone_warm.yaml
tags: [cudagraph, gpu]
settings:
  runtime: trees
needs:
  gpu: true
expect:
  - outcome: pass
