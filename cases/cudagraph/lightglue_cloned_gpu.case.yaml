version: 1
scenario: scenarios/lightglue_cloned.yaml
link: https://github.com/cvg/LightGlue/pull/124
tags: [cudagraph, gpu]
settings:
  runtime: trees
needs:
  gpu: true
expect:
  - outcome: pass
