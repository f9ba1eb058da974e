version: 1
input: repro.py
link: https://github.com/pytorch/pytorch/issues/185575
tags: [bug]
expect:
  - torch: ">=2.5,<=2.8"
    outcome: exception
    signature: "TypeError in lowering: cannot determine truth value of Relational # @ __bool__ < _adaptive_avg_pool2d"
