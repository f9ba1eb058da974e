version: 1
scenario: scenarios/dlpack_cold.yaml
tags: [cudagraph, gpu]
settings:
  runtime: trees
needs:
  gpu: true
expect:
  - outcome: breach
    signature: aliases-invalidated, no-silent-overwrite, no-stale-read
