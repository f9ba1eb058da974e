"""Makes a repro's opening imports, then forks a process for each script to run as __main__."""

import gc
import os
import runpy
import sys

from fxreduce_worker.base import channel
from fxreduce_worker.hooks import ending
from fxreduce_worker.server import forks


def main() -> None:
    commands = channel.take_standard_streams()
    del sys.path[0]
    gc.disable()
    import torch
    import torch._inductor.compile_fx
    from fxreduce_worker.hooks.isa import trust_every_isa

    channel.send(ready={"torch": torch.__version__})
    forks.serve(commands)
    ending.report_to(os.environ["FXREDUCE_ENDING"])
    known = forks.request()
    if known["every_isa_works"]:
        trust_every_isa()
    elif known["best_isa_works"]:
        torch._inductor.config.cpp.vec_isa_ok = True
    sys.path.insert(0, os.getcwd())
    runpy.run_path(os.path.abspath("repro.py"), run_name="__main__")


main()
