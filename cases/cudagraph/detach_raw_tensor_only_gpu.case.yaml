version: 1
scenario: scenarios/detach_cold.yaml
link: https://github.com/pytorch/pytorch/issues/104435
tags: [cudagraph, gpu]
settings:
  runtime: raw-tensor-only
needs:
  gpu: true
expect:
  - outcome: breach
    signature: aliases-invalidated, no-silent-overwrite, no-stale-read
