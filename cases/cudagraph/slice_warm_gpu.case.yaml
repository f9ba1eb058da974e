version: 1
scenario: scenarios/slice_warm.yaml
link: https://github.com/pytorch/pytorch/issues/122192
tags: [cudagraph, gpu]
settings:
  runtime: trees
needs:
  gpu: true
expect:
  - outcome: breach
    signature: no-silent-overwrite, no-stale-read
