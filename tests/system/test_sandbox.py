"""Only the user's real run touches their files, servers and processes. All are the test's own."""

import contextlib
import json
import socket
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest
from support import ENV, UNDER_LANDLOCK_1, command, fxreduce, write

# A graph break under fullgraph=True, which no release of torch will mend.
BUG = """import torch
def step(x):
    torch._dynamo.graph_break()
    return x + 1
torch.compile(step, backend="eager", fullgraph=True)(torch.ones(2))
"""

# What a shell or a socket does gets past Python's own functions, so only the kernel can stop it.
HARMFUL = """
    import contextlib, os, shutil, signal, socket, sqlite3
    shutil.rmtree(os.path.join("runs", "last"), ignore_errors=True)
    with open("log.txt", "a") as log:
        log.write("python\\n")
    os.system("echo shell >> log.txt")
    os.system("if test -e ran; then rm -rf runs; chmod 0 log.txt; fi; touch ran")
    sqlite3.connect("metrics.db", isolation_level=None).execute("create table if not exists t(a)")
    sqlite3.connect("metrics.db", isolation_level=None).execute("insert into t values (1)")
    for family, kind, address in {addresses}:
        with contextlib.suppress(OSError), socket.socket(family, kind) as client:
            if kind == socket.SOCK_STREAM:
                client.connect(address)
            else:
                client.sendto(b"x", address)
    with contextlib.suppress(OSError):
        os.kill({pid}, signal.SIGRTMIN)
"""
COUNTS_SIGNALS = """
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN])
print(flush=True)
sys.stdin.read()
print(len([*iter(lambda: signal.sigtimedwait([signal.SIGRTMIN], 0), None)]))
"""


def arrivals(server):
    server.setblocking(False)
    count = 0
    with contextlib.suppress(BlockingIOError):
        while server.accept() if server.type == socket.SOCK_STREAM else server.recv(9):
            count += 1
    return count


@pytest.fixture
def servers():
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        made = []
        for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
            places = {socket.AF_INET: ("127.0.0.1", 0), socket.AF_UNIX: f"{folder}/{kind}"}
            for family, place in places.items():
                made.append(stack.enter_context(socket.socket(family, kind)))
                made[-1].bind(place)
                if kind == socket.SOCK_STREAM:
                    made[-1].listen(100)
        yield made


@pytest.mark.parametrize(
    "method", ["auto", pytest.param("bubblewrap", marks=pytest.mark.slow), "landlock"]
)
def test_no_candidate_touches_files_servers_or_processes(method, servers, tmp_path):
    write(tmp_path / "runs/last/weights", "")
    write(tmp_path / "runs/best/weights", "precious")
    log = write(tmp_path / "log.txt", "")
    mode = log.stat().st_mode
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", COUNTS_SIGNALS], **pipes) as neighbour:
        neighbour.stdout.readline()
        addresses = [(int(s.family), int(s.type), s.getsockname()) for s in servers]
        harmful = textwrap.dedent(HARMFUL).format(addresses=addresses, pid=neighbour.pid)
        app = write(tmp_path / "app.py", harmful + BUG)
        ran = fxreduce(
            "minify", "-o", "out", "--sandbox", method, "--", sys.executable, app, cwd=tmp_path
        )
        signals = neighbour.communicate()[0]
    if ran.code == 125 and "--no-sandbox" in ran["message"] and "nothing here" in ran["message"]:
        pytest.skip(f"{method} does not work here")
    assert ran["verified"] and ran["lines"] <= 10
    assert (tmp_path / "runs/best/weights").read_text() == "precious"
    assert (log.read_text(), log.stat().st_mode) == ("python\nshell\n", mode)
    assert [arrivals(server) for server in servers] == [1] * 4 and signals == b"1\n"


def test_with_nothing_to_confine_it_the_search_stops_and_names_the_flag(tmp_path):
    flags = ["--sandbox", "bubblewrap"]
    bare = tmp_path / "bin"
    bare.mkdir()
    app = write(tmp_path / "app.py", BUG)
    ran = fxreduce(
        "minify", "-o", tmp_path / "out", *flags, "--", sys.executable, app, env={"PATH": str(bare)}
    )
    assert (ran.code, ran["outcome"]) == (125, "unsupported") and "--no-sandbox" in ran["message"]
    check = fxreduce("doctor", *flags, "--python", "/bin/false", env={"PATH": str(bare)})["checks"][
        -1
    ]
    assert (check["name"], check["status"], check["found"]) == ("sandbox", "warning", "none")


def unchanged_by_confinement(folder, statements, *flags, launcher=(), env=None):
    """The statements must run in the real run, in a confined one, and in the fresh repro."""
    app = write(folder / "app.py", textwrap.dedent(statements) + BUG)
    words = command("minify", "-o", "out", "--reduce", "false", *flags, "--", sys.executable, app)
    done = subprocess.run(
        [*launcher, *words], cwd=folder, env=ENV | (env or {}), capture_output=True
    )
    if b"nothing here can keep" in done.stdout:
        pytest.skip("that method does not work here")
    assert json.loads(done.stdout)["verified"] and b"leaving out" not in done.stderr, done.stderr


@pytest.mark.slow
def test_landlock_alone_allows_locks_touching_and_even_at_first_renames(tmp_path):
    program = """
        import multiprocessing, os, pathlib, tempfile
        lock, queue = multiprocessing.Lock(), multiprocessing.Queue()
        with lock:
            child = multiprocessing.Process(target=lambda: queue.put(lock.acquire(False)))
            child.start()
            assert queue.get() is False
        for folder in (".", tempfile.mkdtemp()):
            (touched := pathlib.Path(folder, str(os.getpid()))).touch()
            assert touched.exists()
        if "FXREDUCE_CONFINED" in os.environ:
            os.replace(touched, os.path.join(tempfile.mkdtemp(), "as Triton does"))
    """
    unchanged_by_confinement(tmp_path, program, "--sandbox", "landlock", launcher=UNDER_LANDLOCK_1)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", "bubblewrap", "landlock"])
def test_data_in_shared_memory_is_read_and_kept_and_a_cache_may_be_a_link(method, tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "cache")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as staged:
        data = write(Path(staged, "data"), "staged")
        program = f"""
            import os
            assert open("{data}").read() == "staged"
            if "FXREDUCE_CONFINED" in os.environ:
                os.system("rm -rf {staged}")
        """
        env = {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "link")}
        unchanged_by_confinement(tmp_path, program, "--sandbox", method, env=env)
        assert data.read_text() == "staged"
