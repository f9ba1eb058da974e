"""Follows the tests that pytest and unittest run. It imports no torch.

A test has a file while it runs, which stays only if it fails. harness/trial/failed_tests.cpp reads
those.
"""

import contextlib
import fcntl
import inspect
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol

from ..base.patching import after_import, around, hidden_from_dynamo
from ..base.protocol import Json, Result

Fn = Callable[..., Any]


class Host(Protocol):
    def process(self) -> str:
        """Its name in the bundle, or nothing if it has not imported torch."""

    def calls(self) -> int:
        """How many calls of compiled code it has begun."""

    def save(self, function: Fn, arguments: dict[str, Any]) -> str:
        """Takes a snapshot of a test that is about to begin, and returns its name."""

    def discard(self, snapshot: str) -> None: ...

    def describe(self, error: BaseException) -> Result: ...


class _Test:
    def __init__(self, name: str, short: str, folder: Path, host: Host) -> None:
        self.name, self._host, self._calls = name, host, host.calls()
        self._facts: Json = {"name": name, "short": short, "began": time.time_ns()}
        self._path = folder / f"{self._facts['began']}-{os.getpid()}.test"
        self._file = os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600)
        self._pid = os.getpid()
        # The lock tells a test that is running from one whose process has died.
        with contextlib.suppress(OSError):
            fcntl.lockf(self._file, fcntl.LOCK_EX)
        self._write(cwd=os.getcwd())

    def _write(self, **facts: Any) -> None:
        """The last whole line counts."""
        self._facts |= facts | {"process": self._host.process()}
        text = json.dumps(self._facts, ensure_ascii=False)
        os.write(self._file, text.encode(errors="replace") + b"\n")

    def save(self, function: Fn, arguments: dict[str, Any]) -> None:
        if not inspect.iscoroutinefunction(function):
            self._write(snapshot=self._host.save(function, arguments))

    def note_failure(self, error: BaseException) -> None:
        if "failure" not in self._facts:
            self._write(failure=self._host.describe(error))

    def end(self) -> None:
        if os.getpid() != self._pid:
            return
        if "failure" in self._facts:
            self._write(ended=time.time_ns(), compiled=self._host.calls() > self._calls)
        else:
            self._path.unlink()
            self._host.discard(self._facts.get("snapshot", ""))
        os.close(self._file)


_running: list[_Test] = []


def current() -> str:
    """The name of the test that is running, or nothing."""
    return _running[0].name if _running else ""


def on_failure(report: Callable[[BaseException], object]) -> None:
    """A test runner catches what fails a test. `report` gets all but the expected failures."""

    def hook_pytest(runner: object) -> None:
        @around(runner, "check_interactive_exception")
        def _check(original: Callable[..., bool], call: Any, *rest: object) -> bool:
            counts = original(call, *rest)
            if counts:
                report(call.excinfo.value)
            return counts

    def hook_unittest(module: Any) -> None:
        def note(raised: Any) -> None:
            if raised:
                report(raised[1].with_traceback(raised[2]))

        for name in ("addError", "addFailure", "addSubTest"):
            hidden_from_dynamo(module.TestResult, name, lambda *args: note(args[-1]))

    after_import("_pytest.runner", hook_pytest)
    after_import("unittest.result", hook_unittest)


def _name_of(case: Any) -> tuple[str, str]:
    module, short = type(case).__module__, f"{type(case).__name__}.{case._testMethodName}"
    return f"{Path(sys.argv[0]).stem if module == '__main__' else module}.{short}", short


def follow(folder: Path, host: Host) -> None:
    """The tests must never notice an error of ours."""

    def tell(method: Fn, *args: Any) -> None:
        with contextlib.suppress(Exception):
            method(_running[0], *args)

    def begin(name: str, short: str) -> None:
        with contextlib.suppress(Exception):
            _running[:] = [_Test(name, short, folder, host)]

    def end() -> None:
        tell(_Test.end)
        _running.clear()

    @contextlib.contextmanager
    def ending_if(is_last: bool) -> Iterator[None]:
        try:
            yield
        except BaseException:
            is_last = True
            raise
        finally:
            if is_last:
                end()

    def hook_pytest(runner: Any) -> None:
        @around(runner, "call_and_report")
        def _phase(original: Fn, item: Any, when: str, *args: Any, **kwargs: Any) -> Any:
            if when == "setup":
                begin(item.nodeid, item.nodeid.partition("::")[2] or item.name)
            with ending_if(when == "teardown"):
                return original(item, when, *args, **kwargs)

    def hook_pytests_functions(module: Any) -> None:
        def save(test: _Test, item: Any) -> None:
            test.save(item.obj, {name: item.funcargs[name] for name in item._fixtureinfo.argnames})

        hidden_from_dynamo(module.Function, "runtest", lambda item: tell(save, item))

    def hook_unittest(module: Any) -> None:
        @around(module.TestCase, "__call__")
        def _run(original: Fn, case: Any, *args: Any, **kwargs: Any) -> Any:
            if _running:  # pytest has begun it, or one test runs another.
                return original(case, *args, **kwargs)
            begin(*_name_of(case))
            with ending_if(True):
                return original(case, *args, **kwargs)

        hidden_from_dynamo(
            module.TestCase, "_callTestMethod", lambda _, method: tell(_Test.save, method, {})
        )

    on_failure(lambda error: tell(_Test.note_failure, error))
    after_import("_pytest.runner", hook_pytest)
    after_import("_pytest.python", hook_pytests_functions)
    after_import("unittest.case", hook_unittest)
