version: 1
scenario: scenarios/output_cold.yaml
tags: [cudagraph, gpu]
settings:
  runtime: trees
needs:
  gpu: true
expect:
  - outcome: breach
    signature: no-stale-read
