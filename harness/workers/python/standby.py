"""Imports torch and its compiler, then forks a process for each script to run as __main__."""

import gc
import os
import runpy
import sys

from fxreduce_worker import watch
from fxreduce_worker.base import channel
from fxreduce_worker.server import forks


def main() -> None:
    commands = channel.take_standard_streams()
    del sys.path[0]
    gc.disable()
    import torch

    plain = set(sys.modules)
    import torch._inductor.compile_fx
    from fxreduce_worker.hooks.isa import trust_every_isa

    added = [name for name in sys.modules.keys() - plain if name.rpartition(".")[0] in plain]
    channel.send(ready={"added": added})
    forks.serve(commands)
    known = forks.request()
    os.environ.update(known["env"])
    watch.start()
    if known["every_isa_works"]:
        trust_every_isa()
    elif known["best_isa_works"]:
        torch._inductor.config.cpp.vec_isa_ok = True
    sys.path.insert(0, os.getcwd())
    sys.orig_argv = [sys.executable, "repro.py"]
    runpy.run_path(os.path.abspath("repro.py"), run_name="__main__")


main()
