"""`pytest --fxreduce DIR` records the session, and has `fxreduce minify --all` reduce that."""

# Older versions of pytest lack some of the types that are named here.
from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from typing import Any

import pytest

from . import _executable, _standby

# By this the workers of pytest-xdist find the session's record.
_RECORD = "FXREDUCE_PYTEST_RECORD"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("fxreduce").addoption(
        "--fxreduce",
        metavar="DIR",
        help="group the tests that the compiler fails, and leave a repro of each bug in DIR",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest.py may compile, so recording starts before any is read."""
    folder = getattr(early_config.known_args_namespace, "fxreduce", None)
    if not folder:
        return
    if "fxreduce_worker" in sys.modules:
        print("fxreduce: --fxreduce is left out, as this run is recorded already", file=sys.stderr)
        return
    if _RECORD not in os.environ:
        early_config.pluginmanager.register(_Session(early_config, folder))
    try:
        _executable.start_recording(os.environ[_RECORD])
    except _executable.Error as error:
        raise pytest.UsageError(f"--fxreduce: {error}") from error


class _Session:
    def __init__(self, config: pytest.Config, folder: str) -> None:
        self._folder = str(config.invocation_params.dir / folder)
        self._record = os.environ[_RECORD] = tempfile.mkdtemp(prefix="fxreduce-pytest-")
        self._standby: subprocess.Popen[bytes] | None = None
        self._said = ""
        config.add_cleanup(self._clean_up)

    def _clean_up(self) -> None:
        os.environ.pop(_RECORD, None)
        _standby.remove(self._record)

    def pytest_sessionstart(self) -> None:
        # A segfault in a test ends pytest itself, unless pytest-xdist runs the tests.
        words = [_executable.find(), self._record, self._folder]
        command = [sys.executable, "-m", _standby.__name__, *words]
        self._standby = subprocess.Popen(command, stdin=subprocess.PIPE)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if self._standby:
            self._standby.communicate(b"finished")
        is_suspect = session.testsfailed and os.listdir(os.path.join(self._record, "activity"))
        if not is_suspect or exitstatus == pytest.ExitCode.INTERRUPTED:
            if os.path.exists(os.path.join(self._folder, "results.json")):
                self._said = f"nothing was reduced, so {self._folder} is still of an earlier run"
            return
        print(file=sys.stderr)
        try:
            words = ["minify", "--all", "-o", self._folder, self._record]
            self._said = _executable.run(words, [], progress=True)["summary"]
        except _executable.Error as error:
            self._said = f"nothing was reduced: {error}"

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._said:
            terminalreporter.section("fxreduce")
            terminalreporter.write_line(self._said)
