"""Real processes become the right verdicts, and none outlives fxreduce."""

import os
import resource
import signal
import subprocess
import time
import uuid
from pathlib import Path

import pytest
from support import ENV, FIXTURES, by_name, command, fxreduce, graph_text, write, write_case

FAULTS = FIXTURES / "faulty_ops.py"


def faulty_graph(folder, fault):
    body = f"y = torch.ops.faulty.{fault}.default(x)\nreturn (y,)"
    return write(folder / f"{fault}.py", graph_text('x: "f32[4]"', body))


def processes_with(tag):
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            found += [int(path.parent.name)] if tag.encode() in path.read_bytes() else []
        except OSError:
            continue
    return found


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_each_injected_fault_becomes_its_verdict(tmp_path):
    expected = {
        "segfault": ("crash", "SIGSEGV in eager"),
        "abort": ("crash", "SIGABRT in eager"),
        "hang": ("timeout", "timeout while running"),
        "blow_up": ("oom", "oom while running"),
        "throw": ("exception", "ValueError in eager: bad value #"),
        "kill_worker_once": ("pass", ""),
    }
    for fault in expected:
        write_case(
            tmp_path,
            fault,
            input=faulty_graph(tmp_path, fault),
            settings={"timeout": 2 if fault == "hang" else 60},
        )
    write_case(tmp_path, "compiled", input="segfault.py", settings={"backend": "aot_eager"})
    config = write(tmp_path / "config.txt", "backend: eager\nmemory: 300M\nretries: 0\n")
    tag = uuid.uuid4().hex
    env = {"TAG": tag, "KILLED_ONCE": str(tmp_path / "killed")}
    cases = by_name(
        fxreduce("suite", tmp_path, "--config", config, "--import", FAULTS, "-j", 1, env=env)
    )
    for fault, (outcome, signature) in expected.items():
        assert cases[fault]["outcome"] == outcome and cases[fault]["signature"].startswith(
            signature
        )
    assert cases["compiled"]["outcome"] == "invalid"
    assert (tmp_path / "killed").exists()
    assert processes_with(tag) == []


def test_an_injected_shortage_of_memory_is_retried_alone(tmp_path):
    for name in "ab":
        write_case(tmp_path, name, input=faulty_graph(tmp_path, "need_all_memory"))
    flags = ["--backend", "eager", "--import", FAULTS, "-j", 2, "--retries", 0]
    ran = fxreduce("suite", tmp_path, *flags, env={"SHARED": str(tmp_path)})
    assert [case["status"] for case in ran["cases"]] == ["PASS", "PASS"]
    assert (tmp_path / "refused").exists()


def test_a_run_does_not_write_large_values_to_disk(tmp_path):
    body = "big = torch.ops.aten.full.default([200, 1048576], 1, dtype=torch.uint8)\n"
    graph = write(tmp_path / "g.py", graph_text('x: "f32[1]"', body + "return (big.amax(), x)"))

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100 << 20, 100 << 20))

    assert fxreduce("run", graph, "--backend", "eager", preexec_fn=limit_files)["outcome"] == "pass"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_nothing_outlives_fxreduce(number, tmp_path):
    tag, temporary = uuid.uuid4().hex, tmp_path / "tmp"
    temporary.mkdir()
    env = ENV | {"TAG": tag, "HANGING": str(tmp_path / "hanging"), "TMPDIR": str(temporary)}
    words = command("run", faulty_graph(tmp_path, "hang"), "--backend", "eager", "--import", FAULTS)
    process = subprocess.Popen(words, env=env, stdout=subprocess.DEVNULL)
    wait_for((tmp_path / "hanging").exists)
    assert len(processes_with(tag)) >= 4
    process.send_signal(number)
    assert process.wait() == (130 if number == signal.SIGINT else -number)
    wait_for(lambda: not processes_with(tag), 10)
    assert list(temporary.glob("fxreduce-*")) == []


def test_a_missing_torch_or_compiler_is_exit_125(tmp_path):
    graph = FIXTURES / "dumps/2.14.1/mlp_runnable.py"
    bare = write(
        tmp_path / "python", f'#!/bin/sh\nexec {os.path.realpath(command("run")[-1])} -S "$@"\n'
    )
    bare.chmod(0o755)
    ran = fxreduce("minify", graph, "-o", tmp_path / "out", "--python", bare)
    assert ran.code == 125 and "No module named 'torch'" in ran["error"]
    statuses = {c["name"]: c["status"] for c in fxreduce("doctor", "--python", bare)["checks"]}
    assert (statuses["torch"], statuses["compiler"]) == ("missing", "not run")
    ran = fxreduce("minify", graph, "-o", tmp_path / "out", env={"CXX": "/no/such/compiler"})
    assert ran.code == 125 and "C++ compiler" in ran["error"]
    assert not (tmp_path / "out/repro.py").exists()
