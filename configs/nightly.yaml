# For the nightly suite: fxreduce suite cases/ --config configs/nightly.yaml -o results
version: 1
extends: auto
# A case that takes longer has hung. A case's own settings override this.
timeout: 5m
# An unexpected result is run this many times more. If the runs disagree, the case is FLAKY.
retries: 2
# With --minify, the time that all new failures share.
budget: 30m
