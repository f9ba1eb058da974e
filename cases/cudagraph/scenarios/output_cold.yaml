# An output is held across the next call while the graph is still warming up. The read raises.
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
  - {call: cube, args: [x], out: [next]}
  - {read: out}
