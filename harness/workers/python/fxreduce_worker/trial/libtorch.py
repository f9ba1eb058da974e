"""Runs a request in the libtorch worker, as part of a job that also needs Python."""

import faulthandler
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import torch

from ..base import channel, native
from ..base.protocol import Json
from ..hooks import phases


def run(request: Json, cuda: bool) -> tuple[Json, Path]:
    """Returns the result and its folder. If the worker fails, this job fails in the same way."""
    folder = Path(tempfile.mkdtemp(dir=os.environ["FXREDUCE_JOB"]))
    (folder / "request.json").write_text(json.dumps(request))
    status = subprocess.run([native.libtorch_worker(cuda), folder]).returncode
    if (folder / "phase").exists():
        phases.enter((folder / "phase").read_text())
    if status < 0:
        faulthandler.disable()
        os.kill(os.getpid(), -status)
    if status != 0:
        os._exit(status)
    result = json.loads((folder / "result.json").read_text())
    if "exception" in result or "unsupported" in result:
        channel.finish(result)
    return result, folder


def _load(saved: Any, data: torch.Tensor) -> Any:
    if not isinstance(saved, dict):
        return saved
    value = torch.empty(saved["sizes"], dtype=getattr(torch, saved["dtype"]))
    value.view(-1).view(torch.uint8).copy_(data[saved["offset"] :][: value.nbytes])
    return value.to(saved["device"])


def observe(request: Json) -> dict[str, Any]:
    """The outputs and mutated inputs, under the names that comparison.observe() gives them."""
    result, folder = run(request, request["cuda"])
    if "values" not in result:
        return {}
    path = folder / "values.bin"
    data = torch.from_file(str(path), size=path.stat().st_size, dtype=torch.uint8)
    return {name: _load(saved, data) for name, saved in result["values"].items()}
