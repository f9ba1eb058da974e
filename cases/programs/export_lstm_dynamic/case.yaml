version: 1
program: repro.py
link: https://github.com/pytorch/pytorch/issues/115092
tags: [program]
needs:
  torch: ">=2.14"
expect:
  - torch: ">=2.14"
    outcome: exception
    signature: "UserError in run: Constraints violated # For more information run with #"
