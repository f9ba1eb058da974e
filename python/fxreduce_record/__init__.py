"""Torch calls `start` at the end of every `import torch`, so this module imports little."""

import os
import sys


def start() -> None:
    """With FXREDUCE_RECORD set, saves this process's compiled calls in that folder."""
    folder = os.environ.get("FXREDUCE_RECORD")
    # Under fxreduce itself, the process is watched already.
    if not folder or "fxreduce_worker" in sys.modules:
        return
    try:
        from fxreduce import _executable

        _executable.start_recording(folder)
    except Exception as error:
        print(f"fxreduce: nothing is recorded: {error}", file=sys.stderr)
