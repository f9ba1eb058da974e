version: 1
scenario: scenarios/output_warm.yaml
link: https://github.com/pytorch/pytorch/issues/122192
tags: [cudagraph, gpu]
settings:
  runtime: trees
needs:
  gpu: true
expect:
  - outcome: breach
    signature: no-silent-overwrite, no-stale-read
