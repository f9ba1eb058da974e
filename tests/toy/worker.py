"""Speaks the worker's protocol for the toy torch. Its argument is the real worker's file."""

import json
import os
import runpy
import sys
import traceback
import types
from pathlib import Path

sys.path[0] = os.path.dirname(sys.argv[1])

import torch  # noqa: E402
from fxreduce_worker.base import channel, errors  # noqa: E402
from fxreduce_worker.server import forks  # noqa: E402
from fxreduce_worker.source import confined  # noqa: E402
from torch import capture  # noqa: E402

answer = {}


class Reached(BaseException):
    pass


class Mismatch(Exception):
    pass


def load(snapshot, root):
    """A snapshot is a place in the script's run, so loading one runs the script up to there."""
    saved = json.loads(Path(snapshot).read_text())
    (answer["script"],) = saved["sources"]

    def stop(call):
        call.backend = None
        if len(capture.made) + 1 == saved["number"]:
            raise Reached(call)

    capture.on_call.append(stop)
    try:
        file = root + answer["script"]
        exec(compile(Path(file).read_text(), file, "exec"), {"__name__": "__main__"})
    except Reached as reached:
        (call,) = reached.args
        return call.function, call.args, {}, call.options
    finally:
        capture.on_call.clear()
        capture.made.clear()


def test(snapshot, root, _earlier, options, **_):
    function, args, _, own = load(snapshot, root)
    own |= {name: value for name, value in options.items() if value is not None}
    if torch.compile(function, **own)(*args) != function(*args):
        raise Mismatch("result 0 has wrong values")
    answer.update(calls=1, ops_compiled=len(capture.made[-1].ops), ops=len(capture.made[-1].ops))


def what_was_found(request, error):
    if request["purpose"] == "lift":
        text = Path(answer["script"]).read_text() if "script" in answer else None
        rest = {"files": [], "library_names": [], "imports_library": False, "exact": True}
        return [{"text": text, **rest}] if text else []

    def described(frame):
        file = "" if frame[0] == request["script"] else frame[0]
        return {"code": [file, 1, frame[2]], "line": frame[1], "text": frame[3]}

    calls = capture.made
    ops = [described(frame) for call in calls for _, frames in call.ops for frame in frames]
    in_call = bool(calls and error and calls[-1].error is error)
    return {
        "call": len(calls),
        "in_call": in_call,
        "stacks": [[*map(described, call.stack)] for call in calls],
        "traced": {op["code"][0]: [one["line"] for one in ops] for op in ops},
        "stopped_in": ops[-1:] if in_call else [],
    }


def run_source(request):
    if request["purpose"] == "words":
        return {"answer": ["torch", "backend", "dynamic", "item", "sin", "cos"]}
    os.chdir(os.path.dirname(request["script"]))
    confined.prepare(os.environ["FXREDUCE_JOB"], request["patched"])
    for key, value in request["config"].items():
        module, _, name = key.partition(".config.")
        setattr(sys.modules.get(module + ".config", capture), name, value)
    capture.request.update(request)
    error, result, variables = None, {}, {}
    try:
        variables = runpy.run_path(request["script"], run_name="__main__")
    except Mismatch as wrong:
        result["mismatch"] = f"differs from eager: {wrong}"
    except Exception as raised:
        traceback.print_exc()
        if isinstance(error := raised, capture.Symptom):
            error.args, answer["symptom"] = error.args[:1], error.args[1]
        result = errors.describe(error)
    found = what_was_found(request, error)
    Path(os.environ["FXREDUCE_JOB"], "found.json").write_text(json.dumps(found))
    numbers = {name: x for name, x in variables.items() if isinstance(x, float)}
    occurrences = [*capture.occurrences.values()]
    answer.update(
        ops_run=sum(len(call.ops) for call in capture.made),
        sums={name: [x, 1] for name, x in numbers.items()},
        occurrences=occurrences,
        graphs=1 + sum(one["count"] for one in occurrences),
        compiles=1 + sum(one["count"] for one in occurrences),
        uses_inductor=any(call.backend == "inductor" for call in capture.made),
        writes_arguments=False,
    )
    return result | {"answer": [] if request["purpose"] == "values" else answer}


def run_graph(request, enter):
    graph, context = request["program"]["graph"], request["program"]["context"]
    if request["job"] == "nan":
        return {"answer": None}
    if request["job"] == "record":
        with open("values.jsonl", "w") as lines:
            for name in (item["name"] for item in graph["inputs"] + graph["nodes"]):
                value = {"tensor": capture.tensor_named(name)}
                print(json.dumps({"name": name, "value": value}), file=lines)
        return {"unknown_config": []}
    wrong = []
    enter("lowering")
    for at, node in enumerate(graph["nodes"]):
        op = node["target"].removeprefix("torch.").removeprefix("ops.aten.").partition(".")[0]
        if torch.apply(op, 0, context["backend"]) != torch.apply(op, 0, None):
            wrong.append([f"v{at}"])
    enter("compare")
    if not wrong or not context["accuracy"]["check"]:
        return {}
    mismatch = "differs from eager: output 0 has wrong values: 4 of 4"
    return {
        "mismatch": mismatch,
        "blame": wrong,
        "fair_test": {"what": "outputs", "tolerance": 1e-3},
    }


def main():
    commands = channel.take_standard_streams()
    sys.modules["fxreduce_worker.snapshot.loading"] = types.SimpleNamespace(load=load)
    sys.modules["fxreduce_worker.source.saved_call"] = types.SimpleNamespace(test=test)
    channel.send(ready={"torch": "2.14.1", "python": "3", "gpus": 0, "compiler": "none"})
    job = forks.serve(commands)
    request = forks.request()
    os.environ.update(request["env"], FXREDUCE_JOB=job["dir"])

    def enter(phase):
        if phase in request["stop_at"]:
            channel.finish({})
        channel.send(id=job["id"], phase=phase)

    enter("load")
    try:
        result = run_source(request) if request["job"] == "source" else run_graph(request, enter)
    except Exception as error:
        traceback.print_exc()
        result = errors.describe(error)
    channel.finish(result)


main()
