"""What `minify` found."""

import dataclasses
import html
from pathlib import Path
from typing import Any


@dataclasses.dataclass(frozen=True, repr=False)
class Result:
    folder: Path
    """The output folder."""
    fields: dict[str, Any]
    """All that `fxreduce minify --json` prints."""

    @property
    def outcome(self) -> str:
        """How the call ends when it is compiled, such as `crash`, `mismatch` or `pass`."""
        return str(self.fields["outcome"])

    @property
    def verified(self) -> bool:
        """Whether the repro has failed in the same way in a fresh interpreter."""
        return bool(self.fields["verified"])

    @property
    def repro(self) -> Path | None:
        """The script. None if there was nothing to reduce."""
        return None if self.fields["repro"] is None else self.folder / self.fields["repro"]

    @property
    def report(self) -> Path | None:
        """The text for a PyTorch issue. None if there was nothing to reduce."""
        return self.repro and self.repro.with_name("report.md")

    @property
    def workaround(self) -> str | None:
        """A unified diff with which the call works. None if none was found."""
        patch: str | None = self.fields["workaround"]
        return patch

    def __repr__(self) -> str:
        return str(self.fields["summary"])

    def _repr_html_(self) -> str:
        blocks = [repr(self)]
        if self.repro and self.repro.is_file():
            blocks.append(self.repro.read_text(encoding="utf-8"))
        return "<hr>".join(f"<pre>{html.escape(block)}</pre>" for block in blocks)
