version: 1
scenario: scenarios/sam2.yaml
tags: [cudagraph, gpu]
settings:
  runtime: trees
needs:
  gpu: true
expect:
  - outcome: breach
    signature: no-stale-read
