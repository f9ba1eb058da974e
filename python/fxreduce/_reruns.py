"""Reduces the tests that failed in a pytest session, each by running it alone and confined.

As a script, it stands by for a session that dies: it reads lines of JSON until they end, and
unless the last says that the session will do the work, it does.
"""

import dataclasses
import hashlib
import json
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from . import _executable
from ._result import Result

_MOST_LETTERS = 120
CRASH = "crash"


@dataclasses.dataclass
class Reruns:
    folder: str
    cwd: str
    options: list[str]  # Those that pytest was given.

    def _minify(self, test: str, raised: str, name: str) -> str:
        """What to say of the test. Nothing, if the compiler is not at fault."""
        out = Path(self.folder, name)
        program = [sys.executable, "-m", "pytest", *self.options, test]
        test = test.removeprefix(f"{self.cwd}/")
        is_new = not out.exists()
        try:
            words = ["minify", "-o", str(out), "--already-raised", raised]
            result = Result(out, _executable.run(words, program, progress=False, cwd=self.cwd))
        except _executable.Error as error:
            return f"{test}: not reduced: {error}"
        if result.repro:
            checked = "verified" if result.verified else "NOT verified"
            patch = f"\n  {out / 'workaround.patch'}" if result.workaround else ""
            return f"{test}: {result.fields['signature']} ({checked})\n  {result.repro}{patch}"
        if is_new:
            shutil.rmtree(out, ignore_errors=True)
        return (
            ""
            if result.outcome == "invalid"
            else f"{test}: not reduced: {result.fields['notes'][0]}"
        )

    def run(self, tests: dict[str, str]) -> Iterator[str]:
        """`tests` gives for each the exceptions that it raised, or CRASH."""
        names = [_name_of(test.partition("::")[2] or Path(test).name) for test in tests]
        for test, name in zip(tests, names):
            if names.count(name) > 1:
                name += "-" + hashlib.sha1(test.encode()).hexdigest()[:8]
            if said := self._minify(test, tests[test], name):
                yield said


def _name_of(test: str) -> str:
    safe = re.sub(r"[^\w.-]+", "_", test.replace("::", "."), flags=re.ASCII)
    return safe[:_MOST_LETTERS].strip("_.")


def _stand_by() -> None:
    first, *events = map(json.loads, sys.stdin)
    if not events or events[-1].get("finished"):
        return
    tests = {event["failed"]: event["raised"] for event in events if "failed" in event}
    tests |= {events[-1]["started"]: CRASH} if "started" in events[-1] else {}
    if tests:
        print("\nfxreduce: pytest has died. Reducing:", *tests, sep="\n  ", flush=True)
    for said in Reruns(**first).run(tests):
        print(said, flush=True)


if __name__ == "__main__":
    _stand_by()
