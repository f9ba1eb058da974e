version: 1
scenario: scenarios/sam2_fixed.yaml
tags: [cudagraph, gpu]
settings:
  runtime: trees
needs:
  gpu: true
expect:
  - outcome: pass
