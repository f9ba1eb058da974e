version: 1
program: repro.py
link: https://github.com/pytorch/pytorch/issues/196208
tags: [program, slow]
needs:
  torch: ">=2.14"
expect:
  - torch: ">=2.14,<2.16"
    outcome: exception
    signature: "InternalTorchDynamoError in run: RuntimeError OrderedDict mutated during iteration"
