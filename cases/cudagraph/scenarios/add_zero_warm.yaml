# A true copy stays intact.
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
  - {copy: out, as: out, how: add_zero}
  - {call: cube, args: [x], out: [next]}
  - {read: out}
