version: 1
scenario: scenarios/lightglue_marked_iterations.yaml
link: https://github.com/cvg/LightGlue/pull/124
tags: [cudagraph, gpu]
settings:
  runtime: raw
needs:
  gpu: true
expect:
  - outcome: pass
