"""Checks the CUDA graphs of a block of code, in this process."""

import contextlib
import dataclasses
import html
import json
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from . import _executable


@dataclasses.dataclass(frozen=True)
class Finding:
    """One cause of bad reads. Each place is `file:line`."""

    invariant: str
    produced_at: str
    kept: str
    kept_at: str
    killed_at: str
    read_at: str
    count: int
    remedy: str


@dataclasses.dataclass(repr=False)
class Check:
    """It is filled in when the block ends."""

    fields: dict[str, Any] = dataclasses.field(default_factory=dict)
    """All that `fxreduce check --json` prints."""

    def _field(self, name: str) -> Any:
        if not self.fields:
            raise _executable.Error("the result of check() is known only after its block")
        return self.fields[name]

    @property
    def findings(self) -> list[Finding]:
        names = [field.name for field in dataclasses.fields(Finding)]
        return [Finding(*(found[name] for name in names)) for found in self._field("findings")]

    @property
    def checked(self) -> bool:
        """Whether anything ran under CUDA graphs. If not, having no finding says nothing."""
        return bool(self._field("checked"))

    def __repr__(self) -> str:
        return str(self.fields.get("summary", "still checking"))

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


@contextlib.contextmanager
def check(*, show: bool = True) -> Iterator[Check]:
    """Finds reads of overwritten CUDA graph outputs in the block. It needs no GPU.

    Compiled functions are compiled again within the block, and again after it.

    Args:
        show: Whether to print the result to `sys.stderr` when the block ends.
    """
    result = Check()
    command = [_executable.find(), "check", "--json", "--attach"]
    pipe = subprocess.PIPE
    # The judge outlives a Ctrl-C in the block, and ends when its input does.
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as judge:
        assert judge.stdin and judge.stdout
        first = judge.stdout.readline()
        if not first.rstrip().endswith(b"}"):
            _executable.answer(first + judge.stdout.read(), judge.wait())
        places = json.loads(first)
        hooks = _executable.worker_module("cudagraph.block")
        try:
            hooks.prepare(places["scratch"])
        except RuntimeError as error:
            raise _executable.Error(str(error), 125) from None
        try:
            with hooks.checking(places["traces"]):
                yield result
        finally:
            judge.stdin.close()
            result.fields = _executable.answer(judge.stdout.read(), judge.wait())
            if show:
                print(result, file=sys.stderr)
