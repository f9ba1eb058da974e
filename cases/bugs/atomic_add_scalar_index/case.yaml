version: 1
input: repro.py
link: https://github.com/pytorch/pytorch/pull/185325
tags: [bug]
needs:
  vector_isa: true
expect:
  - torch: ">=2.5,<=2.8"
    outcome: exception
    signature: "AssertionError in codegen:  @ store < store"
