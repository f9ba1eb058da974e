version: 1
scenario: scenarios/detach_warm.yaml
link: https://github.com/pytorch/pytorch/issues/122192
tags: [cudagraph]
settings:
  runtime: model
expect:
  - outcome: breach
    signature: no-stale-read
