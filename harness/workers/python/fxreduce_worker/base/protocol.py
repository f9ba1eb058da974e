"""What fxreduce asks of a job, and what the job answers.

harness/trial/request.hpp and harness/verdict/finished_job.hpp are the other side of these types.
"""

import json
from typing import Any, Literal, TypedDict

Json = dict[str, Any]


class Request(TypedDict):
    """What every request.json holds."""

    env: dict[str, str]
    stop_at: list[str]


class TrialRequest(Request):
    job: Literal["trial"]
    program: Json
    cuda: bool
    replays: bool
    static_inputs: list[int]
    visible_outputs: list[int]
    lower_to: str
    loop_limit: float


class RecordRequest(Request):
    job: Literal["record"]
    program: Json
    keep_values: bool


class NanRequest(Request):
    job: Literal["nan"]
    program: Json


class BuildRequest(Request):
    job: Literal["build"]
    cuda: bool


class ScenarioRequest(Request):
    job: Literal["scenario"]
    runtime: str
    grad: bool
    backend: str
    inject: str
    inputs: list[Json]
    graphs: list[Json]
    ops: list[Json]


class CallPosition(TypedDict):
    call: int
    in_call: bool
    fails_in: int


class SourceRequest(Request):
    job: Literal["source"]
    purpose: Literal["trial", "survey", "lift", "values", "test", "fingerprint", "measure", "words"]
    script: str
    backend: str
    allows_breaks: bool
    config: Json
    seed: int
    poison: bool
    on_cpu: bool
    patched: dict[str, str]
    guard_memory: bool
    tolerance: float
    sought: Json | None
    surveys: list[str]
    minimal: bool
    is_test: bool
    stop: CallPosition | None
    call_seconds: float | None
    other_numbers: bool
    no_draws: bool
    also_backward: bool
    call_tolerance: float
    real_run: list[int]


AnyRequest = (
    TrialRequest | RecordRequest | NanRequest | BuildRequest | ScenarioRequest | SourceRequest
)

# File, line, function and code.
Frame = tuple[str, int, str, str]


class Result(TypedDict, total=False):
    """result.json. With none of `unsupported`, `mismatch` and `exception`, the job passed."""

    unsupported: str
    mismatch: str
    exception: str
    message: str
    frames: list[Frame]
    of_system: bool
    fair_test: Json
    blame: list[list[str]]
    unknown_config: list[str]
    answer: Any


def serialized(result: Result) -> bytes:
    """JSON cannot hold the lone surrogates that stand for bytes which were not text."""
    return json.dumps(result, ensure_ascii=False).encode(errors="replace")
