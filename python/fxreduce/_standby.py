"""Stands by for a pytest session that dies. If its input ends with no word, it does the work."""

import shutil
import signal
import subprocess
import sys


def remove(record: str) -> None:
    shutil.rmtree(record, ignore_errors=True)


def _stand_by(executable: str, record: str, folder: str) -> None:
    # Ctrl-C is for pytest, and later for fxreduce.
    signal.signal(signal.SIGINT, lambda *_: None)
    if sys.stdin.read():
        return
    print("\nfxreduce: pytest has died. Reducing what has failed.", flush=True)
    subprocess.run(
        [executable, "minify", "--all", "-o", folder, "--python", sys.executable, record]
    )
    remove(record)


if __name__ == "__main__":
    _stand_by(*sys.argv[1:])
