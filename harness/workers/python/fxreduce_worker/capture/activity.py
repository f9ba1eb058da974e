"""Shows what a process is busy with, in a file that is right even if the process dies."""

import mmap
import time
from pathlib import Path

_BYTES = 2048
_MOST_NAMES = 8


class Activity:
    """It changes at every call of a graph, so it makes no system call."""

    def __init__(self, path: Path) -> None:
        self.compared = self.calls = self.in_call = 0
        self._snapshot = ""
        self.gap = 0.0
        self._open: list[str] = []
        self._raised: list[str] = []
        self._call = self._events = self._compiling = 0
        # Memory that is mapped from a full disk would kill the host, so the file is filled first.
        path.write_bytes(b" " * _BYTES)
        with path.open("r+b") as file:
            self._memory = mmap.mmap(file.fileno(), _BYTES)

    def _text(self, open_graphs: list[str]) -> bytes:
        """All but the count of events, which comes first."""
        return (
            f',"open":[{",".join(open_graphs[-_MOST_NAMES:])}],"call":{self._call},'
            f'"raised":[{",".join(self._raised)}],"time":{int(time.time())},'
            f'"calls":{self.calls},"in_call":{self.in_call},"snapshot":"{self._snapshot}",'
            f'"compiling":{self._compiling},"compared":{self.compared},"gap":{self.gap}}}\n'
        ).encode()

    def show(self, text: bytes) -> None:
        self._events += 1
        whole = b'{"events":%d%b' % (self._events, text)
        self._memory[: len(whole)] = whole

    def _show(self) -> None:
        self.show(self._text(self._open))

    def texts_for(self, graph: str) -> tuple[bytes, bytes]:
        """To show while a graph runs and after, where there is no time to write them each time."""
        return self._text([f'"{graph}"']), self._text([])

    def begin(self, graph: str, call: int, snapshot: str) -> None:
        self._snapshot = snapshot
        self._open.append(f'"{graph}"')
        self._call = call
        self._show()

    def end(self, graph: str, raised: bool = False) -> None:
        if (name := f'"{graph}"') in self._open:
            self._open.remove(name)
        if raised:
            self._raised = [*self._raised[-_MOST_NAMES:], name]
        self._show()

    def note_compiling(self, more: int) -> None:
        self._compiling += more
        self._snapshot = ""
        self._show()
