# LightGlue with the upstream fix: one mark, after which no call starts a generation.
version: 1
rounds: 1
inputs:
  left: [1, 6, 8]
  right: [1, 6, 8]
parameters:
  w0: [8, 8]
  w1: [8, 8]
graphs:
  self_attention: |
    def self_attention(a, b, w):
        a = a + ((a @ w) @ a.transpose(1, 2) / 8).softmax(-1) @ a
        b = b + ((b @ w) @ b.transpose(1, 2) / 8).softmax(-1) @ b
        return a, b
  cross_attention: |
    def cross_attention(a, b, w):
        similarity = (a @ w) @ (b @ w).transpose(1, 2) / 64
        return a + similarity.softmax(-1) @ b, b + similarity.transpose(1, 2).softmax(-1) @ a
steps:
  - mark_step
  - repeat: 3
    steps:
      - {call: self_attention, args: [left, right, w0], out: [a, b]}
      - {call: cross_attention, args: [a, b, w1], out: [a, b]}
      - {read: a}
