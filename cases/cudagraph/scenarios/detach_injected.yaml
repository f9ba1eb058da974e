# The detach case with an INJECTED FAULT: storages are not invalidated, as before the upstream
# fix. The detached tensor changes with no error.
version: 1
rounds: 1
inject: no_storage_invalidation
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
