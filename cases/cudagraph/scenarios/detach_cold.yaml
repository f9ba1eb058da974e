# The detach case, as fixed upstream: the storage is invalidated, so the read raises.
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
  - {alias: out, as: out, how: detach}
  - {call: cube, args: [x], out: [next]}
  - {read: out}
