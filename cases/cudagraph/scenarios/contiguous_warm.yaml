# Once the graph is replaying, an alias made by contiguous is overwritten and nothing raises.
version: 1
rounds: 1
inputs:
  x: [8, 8]
graphs:
  cube: |
    def cube(x):
        return x * x * x
steps:
  - repeat: 3
    steps:
      - {call: cube, args: [x]}
  - {call: cube, args: [x], out: [out]}
  - {alias: out, as: out, how: contiguous}
  - {call: cube, args: [x], out: [next]}
  - {read: out}
