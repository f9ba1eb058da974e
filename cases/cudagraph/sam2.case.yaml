version: 1
scenario: scenarios/sam2.yaml
tags: [cudagraph]
settings:
  runtime: model
expect:
  - outcome: breach
    signature: no-stale-read
