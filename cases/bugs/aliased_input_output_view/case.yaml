version: 1
input: repro.py
link: https://github.com/pytorch/pytorch/issues/198095
tags: [bug]
expect:
  - torch: ">=2.5,<=2.8"
    outcome: exception
    signature: "AssertionError in run: incorrect out shape after application of ViewMeta sequence # vs # @ gen_alias_from_base < __call__"
  - torch: ">2.8"
    outcome: exception
    signature: "AssertionError in run: incorrect out shape after application of ViewMeta sequence # vs # @ gen_alias_from_base < _alias_fn"
