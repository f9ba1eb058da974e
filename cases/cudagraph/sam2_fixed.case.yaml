version: 1
scenario: scenarios/sam2_fixed.yaml
tags: [cudagraph]
settings:
  runtime: model
expect:
  - outcome: pass
