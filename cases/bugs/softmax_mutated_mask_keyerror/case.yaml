version: 1
input: repro.py
link: https://github.com/pytorch/pytorch/issues/196570
tags: [bug]
expect:
  - torch: ">=2.5,<2.16"
    outcome: exception
    signature: "KeyError in codegen: # @ get_read_expr < <genexpr>"
