"""Saves a call as a snapshot, and loads it in the program that repeats it."""

import json
from pathlib import Path
from typing import Any

from . import _executable


def save(model: Any, args: Any, kwargs: Any, options: Any, home: Path) -> Path:
    """Returns the snapshot's file. A notebook's cells become files in `home`."""
    snapshots = _executable.worker_module("capture.snapshots")
    model = _executable.worker_module("snapshot.torch_objects").uncompiled(model)
    for folder in ("snapshots", "tensors"):
        (home / folder).mkdir(mode=0o700)
    store = _executable.worker_module("capture.store").Store(home)
    facts = snapshots.describe(snapshots.Call(model, args, kwargs, options), store, {}, str(home))
    for path, copy in facts["sources"].items():
        if Path(path).parent == home:
            Path(path).write_bytes((home / copy).read_bytes())
    store.write("snapshots/call.json", json.dumps(facts).encode())
    return home / "snapshots/call.json"


def load(snapshot: str, is_copy: bool = False) -> Any:
    """The model, its arguments and keywords, and the options of torch.compile."""
    loading = _executable.worker_module("snapshot.loading")
    # This run says how the call ends, so it may not go on without an object that it needs.
    loading.parts.is_strict = True
    return loading.load(snapshot, loader=loading.new_loader(snapshot, is_copy=is_copy))
