"""Dynamo dies when another thread changes an OrderedDict argument."""

import collections
import sys
import threading

import torch

table = collections.OrderedDict((f"k{i}", i) for i in range(6000))
done = threading.Event()


def churn():
    while not done.is_set():
        table.move_to_end(next(iter(table)))


sys.setswitchinterval(1e-6)
threading.Thread(target=churn, daemon=True).start()
try:
    torch.compile(lambda x, gains: x * gains["k2"], backend="eager")(torch.ones(2), table)
finally:
    done.set()
