# Level 1: when compiling or running fails, write the whole graph as repro.py. Nothing is reduced.
version: 1
accuracy: off
reduce: false
keep_bundle: false
