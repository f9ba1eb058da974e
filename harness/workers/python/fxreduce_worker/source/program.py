"""A job that runs a candidate program as __main__."""

import ast
import contextlib
import os
import random
import sys
import threading
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from ..base import channel, errors
from ..base.protocol import CallPosition, Result, SourceRequest
from ..eager import comparing
from ..hooks import contexts, launching, parts, phases, tests
from ..ir import settings
from ..repro import portable
from ..trial import runnable
from . import (
    allowances,
    confined,
    measuring,
    restarts,
    soundness,
    survey,
    tally,
    values,
    vocabulary,
)
from .compilers import Compilation, Compilers, Listener, NothingMoreToCheckError
from .whole_calls import WholeCalls


def preload(statement: str) -> None:
    """Imports a program's library in the parent. One that fails is left to the program."""
    settings.own_config()
    with contextlib.suppress(Exception, SystemExit):
        exec(statement, {})


class _Stop(Listener):
    """Ends the run once it is past a position."""

    def __init__(self, position: CallPosition, end: Callable[..., object]) -> None:
        self._position, self._end, self._calls = position, end, 0

    def enter(self, compilation: Compilation, args: Any, kwargs: Any) -> None:
        self._calls += 1
        if self._calls > self._position["call"]:
            self._end()

    def leave(self) -> None:
        if self._position["in_call"] and self._calls == self._position["call"]:
            self._end()

    def fail(self, error: Exception) -> None:
        if self._calls == self._position["fails_in"]:
            self._end(error)


def _execute(tree: ast.Module, script: Path, names: dict[str, object]) -> BaseException | None:
    """Returns what ended the program, unless it ended well."""
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(main).update(names, __file__=str(script))
    sys.argv = [str(script)]
    sys.path[0] = str(script.parent)
    failed_tests: list[BaseException] = []
    tests.on_failure(failed_tests.append)
    try:
        exec(compile(tree, script, "exec", dont_inherit=True), vars(main))
        # A script does not end until its threads have.
        threading._shutdown()  # type: ignore[attr-defined]
    except NothingMoreToCheckError:
        pass
    except SystemExit as error:
        # As the process would end, which is all that is known of the real run.
        status = error.code % 256 if isinstance(error.code, int) else int(error.code is not None)
        plain = SystemExit(status)
        plain.__context__ = error.__context__
        if status:
            return failed_tests[0] if failed_tests else plain
    except BaseException as error:
        return error
    return None


def _set_up(request: SourceRequest) -> None:
    # A program has many graphs, so the phase of one says nothing about how far it has got.
    phases.listen(None)
    folder = os.environ["FXREDUCE_JOB"]
    try:
        confined.prepare(folder, request["patched"])
    except Exception as error:
        raise channel.UnsupportedError(f"its confinement cannot be set up: {error}") from error
    launching.pass_on({"FXREDUCE_CONFINED": folder, "FXREDUCE_BACKEND": request["backend"]})
    if request["guard_memory"]:
        portable.guard_memory(reads=False)
    torch.manual_seed(request["seed"])
    random.seed(request["seed"])
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(request["seed"])
    for key, value in request["config"].items():
        runnable.set_config(key, value)
    parts.install(request["env"])
    if request["sought"]:
        measuring.end_at(request["sought"])
    if request["on_cpu"]:
        contexts.stay_on_cpu()
    if request["poison"]:
        torch.use_deterministic_algorithms(True, warn_only=True)


def _watcher_for(request: SourceRequest, script: Path) -> survey.Watcher | None:
    if request["purpose"] == "lift":
        return restarts.Restarts(script, request["surveys"], request["minimal"], request["is_test"])
    if request["purpose"] != "survey":
        return None
    if request["backend"] == "off":
        return survey.Run(script, request["real_run"])
    return survey.Compiled(script)


def run(request: SourceRequest) -> Result:
    if request["purpose"] == "words":
        return {"answer": vocabulary.words()}
    script = Path(request["script"])
    os.chdir(script.parent)
    _set_up(request)
    text = script.read_text()
    tree, names = ast.parse(text, script), {}
    if request["purpose"] == "values":
        recorder = values.Recorder(text)
        tree, names = recorder.instrumented(tree), recorder.names()
    watcher = _watcher_for(request, script)
    if request["tolerance"]:
        comparing.compare_each_call(request["tolerance"], tally.wrong)
    if request["purpose"] in ("test", "measure"):
        tally.count_ops()
    fingerprint = tally.Fingerprint() if request["purpose"] in ("fingerprint", "measure") else None
    measure = measuring.Measure() if request["purpose"] == "measure" else None

    def result_of(error: BaseException | None) -> Result:
        result: Result = errors.describe(error) if error else {}
        if isinstance(error, channel.UnsupportedError):
            result = {"unsupported": str(error)}
        if tally.wrong and not error:
            result["mismatch"] = f"differs from eager: {tally.wrong[0]}"
        if watcher:
            watcher.finish(error)
        if fingerprint:
            fingerprint.add_variables(vars(sys.modules["__main__"]))
        if error:
            traceback.print_exception(error)
        counters = torch._dynamo.utils.counters
        found = {"graphs": counters["stats"]["unique_graphs"], "exports": compilers.has_exported}
        result["answer"] = found | tally.found
        if request["purpose"] == "values":
            result["answer"] = recorder.answer()
        elif measure:
            result["answer"] |= measure.figures()
        return result

    def stop(error: BaseException | None = None) -> None:
        tally.found["stopped"] = True
        channel.finish(result_of(error))

    listeners: list[Listener] = [one for one in (watcher, fingerprint, measure) if one]
    if request["call_tolerance"]:
        listeners.append(WholeCalls(script, request["call_tolerance"], stop))
    if request["no_draws"]:
        listeners.append(soundness.NoDraws())
    backward = soundness.AlsoBackward()
    if request["also_backward"]:
        listeners.append(backward)
    if request["stop"]:
        listeners.append(_Stop(request["stop"], stop))
    elif request["purpose"] == "test":
        listeners.append(Listener())  # So that an export is seen.
    if request["call_seconds"] is not None:
        listeners.append(allowances.CallsTake(request["call_seconds"]))
    if request["other_numbers"]:
        listeners.append(allowances.OtherNumbers())
    compilers = Compilers(request["backend"], listeners)
    compilers.install()
    if request["allows_breaks"]:
        measuring.allow_breaks()
    if watcher:
        watcher.start(compilers)
    error = _execute(tree, script, names)
    if request["also_backward"] and not error:
        backward.finish()
    return result_of(error)
