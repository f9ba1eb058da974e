version: 1
scenario: scenarios/detach_injected.yaml
link: https://github.com/pytorch/pytorch/issues/104435
tags: [cudagraph, injected, gpu]
settings:
  runtime: trees
needs:
  gpu: true
expect:
  - outcome: breach
    signature: aliases-invalidated, no-silent-overwrite, no-stale-read
