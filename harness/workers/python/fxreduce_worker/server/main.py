"""The warm parent: imports torch once, then forks a process for each job.

This process must stay fit to fork, so it runs no kernel and creates no CUDA context.
"""

import gc
import os
import sys

from ..base import channel
from . import forks


def main() -> None:
    commands = channel.take_standard_streams()
    gc.disable()
    try:
        from . import warmup

        channel.send(ready=warmup.load(sys.argv[1:]))
        message = forks.serve(commands, warmup.perform)
    except channel.BadUsageError as error:
        channel.send(bad_usage=str(error))
    except (AttributeError, ImportError, OSError, channel.UnsupportedError) as error:
        channel.send(unavailable=str(error))
    else:
        try:
            from . import jobs

            jobs.run(message["id"], message["dir"])
        finally:
            os._exit(1)
    os._exit(0)
