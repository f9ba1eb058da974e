version: 1
scenario: scenarios/lightglue_cloned.yaml
link: https://github.com/cvg/LightGlue/pull/124
tags: [cudagraph]
settings:
  runtime: model
expect:
  - outcome: pass
