version: 1
scenario: scenarios/alias_chain_marked.yaml
link: https://github.com/pytorch/pytorch/pull/125264
tags: [cudagraph, gpu]
settings:
  runtime: trees
needs:
  gpu: true
expect:
  - outcome: pass
