# Level 3: always dump, which PyTorch needs for segfaults. fxreduce saves each graph first at every
# level, so this one only keeps the captured graphs when nothing fails.
version: 1
accuracy: off
reduce: true
keep_bundle: true
