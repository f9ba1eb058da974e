version: 1
scenario: scenarios/sam2_marked.yaml
tags: [cudagraph]
settings:
  runtime: model
expect:
  - outcome: breach
    signature: no-stale-read
