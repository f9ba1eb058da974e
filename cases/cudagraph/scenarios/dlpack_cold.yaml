# A DLPack alias has a storage of its own, so invalidation misses it.
version: 1
rounds: 1
inputs:
  x: [8, 8]
graphs:
  cube: |
    def cube(x):
        return x * x * x
steps:
  - {call: cube, args: [x], out: [out]}
  - {alias: out, as: out, how: dlpack}
  - {call: cube, args: [x], out: [next]}
  - {read: out}
