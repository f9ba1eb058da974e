version: 1
scenario: scenarios/cupy_warm.yaml
tags: [cudagraph, gpu]
settings:
  runtime: trees
needs:
  gpu: true
expect:
  - outcome: breach
    signature: no-silent-overwrite, no-stale-read
