"""A job that runs a candidate program as __main__."""

import ast
import contextlib
import os
import random
import sys
import threading
import traceback
import types
from pathlib import Path

import torch

from ..capture import steps
from ..hooks import contexts, ending, errors, parts, phases
from ..repro import portable
from ..server.protocol import Result, SourceRequest
from ..trial import runnable
from . import confined, snapshots, survey, values
from .compilers import Compilers, NothingMoreToCheckError


def preload(statement: str) -> None:
    """Imports a program's library in the parent. One that fails is left to the program."""
    with contextlib.suppress(Exception, SystemExit):
        exec(statement, {})


def _execute(tree: ast.Module, script: Path, names: dict[str, object]) -> BaseException | None:
    """Returns what ended the program, unless it ended well."""
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(main).update(names, __file__=str(script))
    sys.argv = [str(script)]
    sys.path[0] = str(script.parent)
    failed_tests: list[BaseException] = []
    ending.on_failed_test(failed_tests.append)
    try:
        exec(compile(tree, script, "exec", dont_inherit=True), vars(main))
        # A script does not end until its threads have.
        threading._shutdown()  # type: ignore[attr-defined]
    except NothingMoreToCheckError:
        pass
    except SystemExit as error:
        if error.code not in (None, 0):
            return failed_tests[0] if failed_tests else error
    except BaseException as error:
        return error
    return None


def _set_up(request: SourceRequest) -> None:
    # A program has many graphs, so the phase of one says nothing about how far it has got.
    phases.listen(None)
    confined.prepare(os.environ["FXREDUCE_JOB"]).replace(request["patched"])
    if request["guard_memory"]:
        portable.guard_memory(reads=False)
    torch.manual_seed(request["seed"])
    random.seed(request["seed"])
    for key, value in request["config"].items():
        runnable.set_config(key, value)
    parts.install(request["env"])
    if request["log_breaks"]:
        torch._logging.set_logs(graph_breaks=True)
    if request["on_cpu"]:
        contexts.stay_on_cpu()
    if request["poison"]:
        torch.use_deterministic_algorithms(True, warn_only=True)


def run(request: SourceRequest) -> Result:
    script = Path(request["script"])
    os.chdir(script.parent)
    _set_up(request)
    text = script.read_text()
    tree, names = ast.parse(text, script), {}
    purpose, uncompiled = request["purpose"], request["backend"] == "off"
    watcher: survey.Watcher | None = None
    if purpose == "survey":
        watcher = survey.Run(script) if uncompiled else survey.Compiled(script)
    elif purpose == "lift":
        watcher = snapshots.Snapshots(script, request["surveys"], request["boldly"])
    elif purpose == "values":
        recorder = values.Recorder(text)
        tree, names = recorder.instrumented(tree), recorder.names()
    compilers = Compilers(request["backend"], watcher)
    compilers.install()
    if watcher:
        watcher.start(compilers)
    wrong = steps.compare_each_call(request["tolerance"]) if request["tolerance"] else []
    error = _execute(tree, script, names)
    result: Result = errors.describe(error) if error else {}
    if wrong and not error:
        result["mismatch"] = f"differs from eager: {wrong[0]}"
    if watcher:
        watcher.finish(error)
    if error:
        traceback.print_exception(error)
    if purpose == "values":
        result["answer"] = recorder.answer()
    elif request["log_breaks"]:
        # A break at a branch is never moved from the second counter to the first.
        counters = torch._dynamo.utils.counters
        result["answer"] = [*counters["graph_break"], *counters["unimplemented"]]
    else:
        result["answer"] = torch._dynamo.utils.counters["stats"]["unique_graphs"]
    return result
