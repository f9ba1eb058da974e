# The alias chain after one mark: no later call starts a generation.
version: 1
rounds: 1
grad: true
inputs:
  x: [8, 8]
parameters:
  w: [8, 8]
graphs:
  project: |
    def project(x, w):
        return w.T @ x, w.T, w[0:4]
  top_rows: |
    def top_rows(y):
        return y[0:4]
steps:
  - mark_step
  - {call: project, args: [x, w], out: [product, transposed, rows]}
  - {call: top_rows, args: [product], out: [top]}
  - {backward: top}
  - {call: project, args: [x, w]}
  - {read: transposed}
  - {read: rows}
  - {read: top}
