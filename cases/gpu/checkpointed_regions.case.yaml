version: 1
program: checkpointed_regions.py
link: https://github.com/pytorch/pytorch/issues/154306
tags: [cudagraph, gpu]
needs:
  gpu: true
  torch: ">=2.11"
expect:
  - outcome: exception
    signature: "RuntimeError: TODO graph recording observed an input tensor deallocate during graph recording that did not occur during replay Please file an issue"
