version: 1
scenario: scenarios/alias_chain_marked.yaml
link: https://github.com/pytorch/pytorch/pull/125264
tags: [cudagraph]
settings:
  runtime: model
expect:
  - outcome: pass
