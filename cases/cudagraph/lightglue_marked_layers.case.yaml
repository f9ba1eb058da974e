version: 1
scenario: scenarios/lightglue_marked_layers.yaml
link: https://github.com/cvg/LightGlue/pull/124
tags: [cudagraph]
settings:
  runtime: model
expect:
  - outcome: breach
    signature: no-stale-read
