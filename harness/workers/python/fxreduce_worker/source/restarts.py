"""Runs a program uncompiled, and writes a new program from its state at several points.

Each starts where the old one was about to fail: at a function that Dynamo was tracing, at the
compiled call, or at one of the user's statements before it. None repeats the work up to there.
"""

import ast
import collections
import copy
import functools
import inspect
import itertools
import json
import os
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from ..base import origins
from ..base.protocol import Json
from ..ir import literals, modes, settings
from ..snapshot import frames
from . import definitions, outline, project
from .assertions import Restater, Style
from .compilers import Compilation, Compilers, NothingMoreToCheckError
from .lifting import Lifter
from .pruning import Coverage
from .survey import Watcher

# Writes the end of the new program.
Tail = Callable[[Lifter], list[ast.stmt]]

_MOST_CUTS_IN_A_BLOCK = 5
_MOST_FRAMES = 3
_SLOW_SECONDS = 0.5


def _definitions_first(statements: list[ast.stmt]) -> list[ast.stmt]:
    """Moves up each function and class that needs no variable in order to be defined."""
    first: list[ast.stmt] = []
    rest: list[ast.stmt] = []
    waiting: set[str] = set()
    for node in statements:
        methods = [n for n in ast.walk(node) if isinstance(n, ast.FunctionDef)]
        inside = {id(n) for m in methods for line in m.body for n in ast.walk(line)}
        needs = {n.id for n in ast.walk(node) if isinstance(n, ast.Name) and id(n) not in inside}
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and not needs & waiting:
            first.append(node)
        else:
            rest.append(node)
            waiting |= {getattr(node, "name", "")} | {
                n.id
                for n in ast.walk(node)
                if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
            }
    return first + rest


def _sets_variable(statement: ast.stmt) -> bool:
    """Torch reads these as it is imported, so they are no part of any object's state."""
    match statement:
        case ast.Assign([ast.Subscript(owner, ast.Constant(str(name)))], ast.Constant()):
            return ast.unparse(owner) == "os.environ" and name.startswith(("TORCH", "ATEN_"))
    return False


def _blocks_around(node: Any, line: int) -> list[list[ast.stmt]]:
    """Each block that holds `line`, up to and including the statement that does."""
    for field in ("body", "orelse", "finalbody"):
        block = getattr(node, field, [])
        for at, statement in enumerate(block if isinstance(block, list) else []):
            if statement.lineno <= line <= statement.end_lineno:
                return [block[: at + 1], *_blocks_around(statement, line)]
    return []


def _rest_of_frame(frame: types.FrameType, statements: list[ast.stmt]) -> Tail:
    def tail(lifter: Lifter) -> list[ast.stmt]:
        rest = copy.deepcopy(statements)
        if isinstance(rest[-1], ast.Return):
            rest[-1] = ast.Expr(rest[-1].value or ast.Constant(None))
        tree = ast.Module(rest, [])
        if lifter.restater:
            lifter.restater.restate(tree, frame.f_code.co_filename)
            rest = tree.body
        bound: set[str] = set()
        scope: Json = {}
        known = frame.f_globals | frame.f_locals
        for statement in rest:
            parts = [*ast.walk(statement)]
            names = [n for n in parts if isinstance(n, ast.Name)]
            read = {n.id for n in names if not isinstance(n.ctx, ast.Store)}
            read |= {ast.unparse(n.target) for n in parts if isinstance(n, ast.AugAssign)}
            scope |= {name: known[name] for name in read - bound if name in known}
            bound |= {n.id for n in names if isinstance(n.ctx, ast.Store)}
            bound |= {n.arg for n in parts if isinstance(n, ast.arg)}
            bound |= {n.name for n in parts if isinstance(n, ast.FunctionDef | ast.ClassDef)}
        scope.pop("__name__", None)
        lifter.mentioned |= definitions.mentions(tree)
        lifter.reserve(bound)
        lifter.rebound = bound, frame.f_locals
        return list(definitions.Resolver(lifter, scope, bound).visit(tree).body)

    return tail


def _calling(compilation: Compilation, calls: list[tuple[Any, Any]]) -> Tail:
    def tail(lifter: Lifter) -> list[ast.stmt]:
        if compilation.function != "torch.compile":
            args, kwargs = calls[-1]
            given = [compilation.target, args, *([kwargs] if kwargs else [])]
            text = f"{compilation.function}({lifter.arguments(given, compilation.options)})"
            return ast.parse(text).body
        name = lifter.new_name("compiled")
        lines = [f"{name} = {lifter.compiling(compilation)}"]
        lines += [f"{name}({lifter.arguments(*call)})" for call in calls]
        return ast.parse("\n".join(lines)).body

    return tail


class Restarts(Watcher):
    def __init__(self, script: Path, surveys: list[str], minimal: bool, is_test: bool) -> None:
        """`minimal` leaves out the most code, and is quick. Otherwise it tries the other ways."""
        super().__init__(script)
        self._minimal, self._is_test = minimal, is_test
        self._run, self._failure = (json.loads(Path(path).read_text()) for path in surveys)
        self._programs: dict[str, Json] = {}
        self._history: dict[int, list[tuple[Any, Any]]] = collections.defaultdict(list)
        self._current: Compilation | None = None
        self._entries: collections.Counter[tuple[Any, ...]] = collections.Counter()
        self._stopped_in = {self._code(f): f for f in self._failure["stopped_in"]}
        self._cuts = {} if minimal and self._stopped_in else self._choose_cuts()
        self._taken: collections.Counter[tuple[Any, ...]] = collections.Counter()
        self._awaits_test, self._equates_tensors = is_test, False

    def _file(self, key: str) -> str:
        return key or self.script

    def _code(self, frame: Json) -> tuple[str, int, str]:
        file, line, name = frame["code"]
        return self._file(file), line, name

    def _choose_cuts(self) -> dict[tuple[str, int, str], dict[int, list[ast.stmt]]]:
        """For each of the user's frames, the statements that are left from each line on."""
        cuts: dict[tuple[str, int, str], dict[int, list[ast.stmt]]] = {}
        for frame in self._failure["frames"][-_MOST_FRAMES:]:
            file, _, name = code = self._code(frame)
            node = origins.syntax_of(file) if name == "<module>" else origins.function_at(*code)
            seconds = self._run["seconds"].get(frame["code"][0], {})
            for block in _blocks_around(node, frame["line"]):
                for at, statement in enumerate(block):
                    before = range(block[at - 1].lineno, statement.lineno)
                    slow = sum(seconds.get(str(line), 0) for line in before) > _SLOW_SECONDS
                    if (
                        slow
                        or at == 0
                        and name != "<module>"
                        or len(block) - at <= _MOST_CUTS_IN_A_BLOCK
                    ):
                        cuts.setdefault(code, {})[statement.lineno] = block[at:]
        return cuts

    def _coverages(self, since: int, within_call: bool) -> list[tuple[Coverage, bool]]:
        """Each with whether values are to be exact."""
        traced = {self._file(key): set(lines) for key, lines in self._failure["traced"].items()}
        ran = {
            self._file(key): {int(line) for line, tick in ticks.items() if tick >= since}
            for key, ticks in self._run["last"].items()
        }
        both = {file: traced.get(file, set()) | ran.get(file, set()) for file in traced | ran}
        if self._minimal and within_call and self._stopped_in:
            return [
                (
                    Coverage(
                        traced,
                        self._stopped_in,
                        resolves_branches=True,
                        keeps_compiler_checks=keeps,
                    ),
                    False,
                )
                for keeps in (False, True)
            ]
        if self._minimal:
            return [(Coverage(both, resolves_branches=True), False)]
        return [(Coverage(both, keeps_unused=True), False), (Coverage(both), True)]

    def _restaters(self) -> list[Callable[[], Restater | None]]:
        """Only a test that is being replayed has its checks written anew."""
        frames = self._failure["frames"]
        if not self._is_test:
            return [lambda: None]
        is_check = frames and self._failure["is_check"]
        failed = (self._code(frames[-1])[0], frames[-1]["line"]) if is_check else None
        # Outside a compiled call there is no graph to break.
        styles = [*Style] if self._current else [Style.PLAIN, Style.UNITTEST]
        return [functools.partial(Restater, s, failed, self._equates_tensors) for s in styles]

    def _write_program(self, tail: Tail, since: int, within_call: bool) -> None:
        for (coverage, exact), restater in itertools.product(
            self._coverages(since, within_call), self._restaters()
        ):
            try:
                with torch.random.fork_rng([]):
                    text, lifter = self._lift(tail, coverage, exact, restater)
            except Exception as error:  # Any object may do anything when it is looked at.
                print("fxreduce: not lifted:", repr(error), file=sys.stderr)
                continue
            files = lifter.tensors.files
            for name, data in files.items():
                Path(os.environ["FXREDUCE_JOB"], name).write_bytes(data)
            libraries, _ = project.Project([]).imports_of(ast.parse(text))
            facts: Json = {"files": [*files], "exact": exact}
            facts["imports_library"] = bool(libraries) or "unittest" in lifter.imports
            facts["library_names"] = lifter.code.library_names
            if check := lifter.restater and lifter.restater.check:
                facts["check"] = outline.normal_form(ast.Module([check], [])).partition("\n")[0]
            self._programs.setdefault(text, {"text": text, **facts})

    def _lift(
        self, tail: Tail, coverage: Coverage, exact: bool, restater: Callable[[], Restater | None]
    ) -> tuple[str, Lifter]:
        # Code names attributes, whose values bring more code.
        mentioned: set[str] = set()
        while True:
            lifter = Lifter(coverage, exact, self._compilers.made, mentioned, restater())
            end = tail(lifter)
            lifter.finish()
            if lifter.mentioned == mentioned:
                break
            mentioned = lifter.mentioned
        repeated = {node.module or "" for node in end if isinstance(node, ast.ImportFrom)}
        if any(name.startswith("fxreduce") for name in lifter.imports | repeated):
            raise literals.CannotWriteError("it would load its snapshot")
        imports = lifter.imports | ({"pathlib"} if lifter.tensors.files else set())
        imports |= lifter.restater.imports if lifter.restater else set()
        ordered = sorted(imports, key=lambda name: (name.startswith("torch"), name))
        start = ast.parse("".join(f"import {name}\n" for name in ordered)).body
        if variables := [*filter(_sets_variable, origins.syntax_of(self.script).body)]:
            start = [*ast.parse("import os").body, *variables, *start]
        state = ["torch.manual_seed(0)", *modes.statements(literals.scalar, self._config)]
        body = _definitions_first([*ast.parse("\n".join(state)).body, *lifter.statements])
        tree = ast.fix_missing_locations(ast.Module([*start, *body, *end], []))
        return outline.normal_form(tree), lifter

    def start(self, compilers: Compilers) -> None:
        self._compilers = compilers
        self._config = settings.own_config()
        sys.settrace(self._trace)

    def _since_call(self) -> int:
        return int(self._run["calls"][: self.calls][-1])

    def enter(self, compilation: Compilation, args: Any, kwargs: Any) -> None:
        self.calls += 1
        if self.calls > self._failure["call"]:
            raise NothingMoreToCheckError
        # A failure in a later call may need the first two, which decide what is dynamic.
        history = self._history[id(compilation)]
        history[2:] = [(args, kwargs)]
        if self.calls != self._failure["call"] or not self._failure["in_call"]:
            return
        if self._awaits_test:  # The whole test is compiled, and its decorators are left behind.
            self._current = compilation
        else:
            sys.settrace(None)
            self._write_program(_calling(compilation, history[-1:]), self._since_call(), True)
            if len(history) > 1:
                self._write_program(_calling(compilation, history), self._run["calls"][0], False)
            self._current = compilation if compilation.function == "torch.compile" else None
            sys.settrace(self._trace)

    def leave(self) -> None:
        if self._current:
            raise NothingMoreToCheckError

    def _trace(self, frame: types.FrameType, _event: str, _arg: Any) -> Callable[..., Any] | None:
        code = frame.f_code
        key = code.co_filename, code.co_firstlineno, code.co_name
        if self._awaits_test and key[0] != self.script and origins.is_users_file(key[0]):
            self._begin_test(frame)
        if self._current and key in self._stopped_in and origins.function_of(code):
            self._entries[key] += 1
            resumable = code.co_flags & inspect.CO_GENERATOR
            # What a minimal lift could not lift seldom starts in the middle.
            is_wanted = self._minimal or key in [*self._stopped_in][-2:]
            if self._entries[key] == self._stopped_in[key]["entry"] and is_wanted and not resumable:
                target, args, kwargs = frames.call_of(frame)
                inner = Compilation(self._current.function, target, self._current.options)
                self._write_program(_calling(inner, [(args, kwargs)]), self._since_call(), True)
        # What is left of a frame inside the compiled call would compile nothing.
        is_cut = (
            key in self._cuts
            and not self._current
            and not (self._is_test and key[0] == self.script)
        )
        return self._trace_lines if is_cut else None

    def _begin_test(self, frame: types.FrameType) -> None:
        """Decorators of the user's own come first, and wrap a function of the test's name."""
        case = getattr(sys.modules.get("torch.testing._internal.common_utils"), "TestCase", ())
        self._equates_tensors = any(isinstance(x, case) for x in frame.f_locals.values())
        if not self._current:
            self._awaits_test = False
        elif frame.f_code.co_name.startswith("test") and origins.function_of(frame.f_code):
            self._awaits_test = False
            target, args, kwargs = frames.call_of(frame)
            whole = Compilation(self._current.function, target, self._current.options)
            self._write_program(_calling(whole, [(args, kwargs)]), self._since_call(), False)

    def _trace_lines(self, frame: types.FrameType, event: str, _arg: Any) -> Callable[..., Any]:
        code, line = frame.f_code, frame.f_lineno
        key = code.co_filename, code.co_firstlineno, code.co_name
        rest = self._cuts[key].get(line) if event == "line" else None
        file = self.key(code.co_filename)
        first = self._run["first"].get(file, {}).get(str(line))
        if rest and first:
            # A line in a loop is wanted in the round that fails, which is near the failing call.
            once = first == self._run["last"][file][str(line)]
            near = self.calls >= self._failure["call"] - 1
            in_loop = not once and not isinstance(rest[0], ast.For | ast.While | ast.With)
            turn = (key, line, self.calls if in_loop else 0)
            if (near or not in_loop) and not self._taken[turn]:
                self._taken[turn] += 1
                self._write_program(_rest_of_frame(frame, rest), first, False)
        return self._trace_lines

    def finish(self, error: BaseException | None) -> None:
        sys.settrace(None)
        self.save([*self._programs.values()])
