"""The `call.pt` that an earlier release has stored names this function."""

import marshal
from types import CodeType


def rebuilt(saved: bytes, _position: int | None) -> CodeType:
    code: CodeType = marshal.loads(saved)
    return code
