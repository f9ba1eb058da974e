"""Makes a repro's opening imports, then waits to be told which script to run as __main__."""

import gc
import json
import os
import runpy
import sys


def main() -> None:
    del sys.path[0]
    gc.disable()
    import torch
    import torch._inductor.compile_fx

    gc.freeze()
    gc.enable()
    order = json.load(sys.stdin)
    if order["isa_works"]:
        torch._inductor.config.cpp.vec_isa_ok = True
    os.chdir(order["folder"])
    with open("log", "a") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    sys.path.insert(0, os.getcwd())
    runpy.run_path(os.path.abspath("repro.py"), run_name="__main__")


main()
