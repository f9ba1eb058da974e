"""`pytest --fxreduce DIR` leaves a repro for each test that the compiler fails."""

# Older versions of pytest lack some of the types that are named here.
from __future__ import annotations

import argparse
import dataclasses
import json
import subprocess
import sys
import tempfile
from collections.abc import Generator
from typing import Any

import pytest

from ._reruns import CRASH, Reruns

# With these, running a test again would replace the session's own reports, or wait for input.
_OFF_IN_A_RERUN = {
    **dict.fromkeys(("fxreduce", "xmlpath", "htmlpath", "report_log", "basetemp", "log_file")),
    **dict.fromkeys(("usepdb", "trace", "lf", "stepwise", "looponfail", "json_report"), False),
    **{"numprocesses": 0, "dist": "no", "tx": [], "reruns": 0},
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("fxreduce")
    group.addoption(
        "--fxreduce",
        metavar="DIR",
        help="leave DIR/TEST/repro.py for each test that fails only when compiled",
    )
    group.addoption("--fxreduce-rerun", action="store_true", help=argparse.SUPPRESS)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    if config.option.fxreduce_rerun:
        vars(config.option).update(_OFF_IN_A_RERUN)


def pytest_configure(config: pytest.Config) -> None:
    if config.option.fxreduce:
        config.pluginmanager.register(_Marker())
        if not hasattr(config, "workerinput"):
            config.pluginmanager.register(_Session(config))


def _has_compiled() -> bool:
    frames = getattr(sys.modules.get("torch._dynamo.convert_frame"), "FRAME_COUNTER", 0)
    return bool(frames) or "torch.export._trace" in sys.modules


def _names_of(error: BaseException | None) -> list[str]:
    """Its type, and those of the exceptions that it carries."""
    chain: list[BaseException] = []
    while error and error not in chain:
        chain.append(error)
        error = getattr(error, "inner_exception", None) or error.__cause__ or error.__context__
    return [type(link).__name__ for link in chain]


def _address_of(item: Any) -> str:
    """A test's id is relative to a folder that depends on pytest's options. This is not."""
    inside = item.nodeid.partition("::")[2]
    return f"{getattr(item, 'path', None) or item.fspath}{'::' * bool(inside)}{inside}"


class _Marker:
    """Runs where the tests do, which under pytest-xdist is another process."""

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        report.fxreduce_address = _address_of(item)
        is_suspect = call.excinfo is not None and _has_compiled()
        report.fxreduce_raised = ",".join(_names_of(call.excinfo.value)) if is_suspect else ""


class _Session:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._failed: dict[str, str] = {}
        self._said: list[str] = []
        self._cache = tempfile.TemporaryDirectory(prefix="fxreduce-pytest-")
        here = config.invocation_params.dir
        options = list(map(str, config.invocation_params.args))
        for path in config.option.file_or_dir or ():
            if path in options:
                # The same word may stand earlier as the value of an option.
                del options[len(options) - 1 - options[::-1].index(path)]
        options += ["--fxreduce-rerun"]
        if config.pluginmanager.has_plugin("cacheprovider"):
            options += ["-o", f"cache_dir={self._cache.name}"]
        if config.pluginmanager.has_plugin("pytest_cov"):
            options += ["--no-cov"]
        folder = str(here / config.option.fxreduce)
        self._reruns = Reruns(folder, str(here), options)
        self._standby: subprocess.Popen[bytes] | None = None

    def _tell(self, **event: Any) -> None:
        if self._standby and self._standby.stdin and self._standby.poll() is None:
            self._standby.stdin.write(json.dumps(event).encode() + b"\n")

    def pytest_sessionstart(self) -> None:
        # A segfault in a test ends pytest itself, unless pytest-xdist runs the tests.
        if not self._config.pluginmanager.has_plugin("dsession"):
            command = [sys.executable, "-m", "fxreduce._reruns"]
            self._standby = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0)
            self._tell(**dataclasses.asdict(self._reruns))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: Any) -> None:
        self._tell(started=_address_of(item))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # pytest-xdist makes the report itself for a test whose process has died.
        raised = getattr(report, "fxreduce_raised", CRASH)
        test = getattr(report, "fxreduce_address", f"{self._config.rootpath}/{report.nodeid}")
        if report.failed and raised and test not in self._failed:
            self._failed[test] = raised
            self._tell(failed=test, raised=raised)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, exitstatus: int) -> None:
        self._tell(finished=True)
        if self._standby:
            self._standby.communicate()
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if self._failed and exitstatus != pytest.ExitCode.INTERRUPTED:
            if terminal:
                terminal.write_line(f"\nfxreduce: running {len(self._failed)} failed alone ...")
            self._said = list(self._reruns.run(self._failed))
        self._cache.cleanup()

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._said:
            terminalreporter.section("fxreduce")
            terminalreporter.write_line("\n".join(self._said))
