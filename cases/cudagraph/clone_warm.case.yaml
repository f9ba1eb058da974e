version: 1
scenario: scenarios/clone_warm.yaml
tags: [cudagraph]
settings:
  runtime: model
expect:
  - outcome: pass
