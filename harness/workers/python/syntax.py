"""Answers questions about Python source, with no torch. Each job leaves an answer.json."""

import gc
import json
import os
import sys
from pathlib import Path

from fxreduce_worker.base import channel
from fxreduce_worker.server import forks
from fxreduce_worker.source import outline

commands = channel.take_standard_streams()
channel.send(ready={"python": sys.version})
forks.serve(commands)
gc.disable()
Path("answer.json").write_text(json.dumps(outline.answer(forks.request())))
os._exit(0)
