version: 1
input: repro.py
link: https://github.com/pytorch/pytorch/issues/193265
tags: [bug]
expect:
  - torch: ">=2.5,<2.15"
    outcome: exception
    signature: "IndexError in passes: tuple index out of range @ repl < <lambda>"
