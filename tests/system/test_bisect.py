"""bisect with the real pip and uv, on a folder of fake torch wheels that hold a few lines each."""

import shutil
import sys
import venv
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import pytest
from support import contents_of, fxreduce, write, write_case

APP = "import torch, users_library\ntorch.compile()\n"
BUG = "raise IndexError('the fake bug')"


def fake_torch(version: str, compiled: str = "pass", always: str = "pass") -> dict[str, str]:
    return {
        "torch/version.py": f"__version__ = {version!r}\n",
        "torch/_dynamo/convert_frame.py": "FRAME_COUNTER = 1\n",
        "torch/__init__.py": f"""import os
def compile():
    if "TORCHDYNAMO_DISABLE" not in os.environ:
        import torch._dynamo.convert_frame
        {compiled}
    {always}
""",
    }


def fake_wheel(index: Path, version: str, compiled: str = "pass") -> Path:
    info = f"torch-{version}.dist-info"
    files = fake_torch(version, compiled) | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    index.mkdir(exist_ok=True)
    path = index / f"torch-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return path


def fake_python(folder: Path, version: str, **behaviour: str) -> Path:
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    for name, text in (fake_torch(version, **behaviour) | {"users_library.py": ""}).items():
        write(site / name, text)
    # Importing pip would stop setuptools, and so Inductor, from loading in this process.
    (site / "pip").symlink_to(distribution("pip").locate_file("pip"))
    return folder / "bin/python"


def bisect(tmp_path: Path, *args: object):
    index = tmp_path / "index"
    env = {
        "FXREDUCE_CACHE_DIR": str(tmp_path / "cache"),
        "PIP_CONFIG_FILE": "/dev/null",
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(index),
        "UV_CACHE_DIR": str(tmp_path / "uv"),
        "UV_CONFIG_FILE": str(
            write(tmp_path / "uv.toml", f"no-index = true\nfind-links = ['{index}']\n")
        ),
    }
    write(tmp_path / "app.py", APP)
    return fxreduce("bisect", "--set", "retries=1", *args, env=env, cwd=tmp_path)


def statuses(ran) -> dict[str, str]:
    return {version["torch"]: version["status"] for version in ran["versions"]}


def cached(tmp_path: Path) -> set[str]:
    return {path.name for path in tmp_path.glob("cache/releases/*/*")} - {".lock"}


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_releases_are_installed_once_and_beside_the_users(tmp_path, installer):
    if installer == "uv" and not shutil.which("uv"):
        pytest.skip("there is no uv")
    python = fake_python(tmp_path / "user", "2.6.0+cpu", compiled=BUG)
    for version in ("2.4.0", "2.6.0", "2.7.0", "2.8.0.dev20250601"):
        fake_wheel(tmp_path / "index", version, BUG if version < "2.8" else "pass")
    before = contents_of(tmp_path / "user")
    flags = ["--python", python, "--install", "--installer", installer]

    ran = bisect(tmp_path, *flags, "--pre", "--", "python", "app.py")
    assert (ran.code, ran["first_fixed"], ran["first_bad"]) == (0, "2.8.0.dev20250601", None)
    assert ran.stderr.index("GB to download") < ran.stderr.index("installing torch")
    assert cached(tmp_path) == {"2.7.0", "2.8.0.dev20250601"}
    assert contents_of(tmp_path / "user") == before

    ran = bisect(tmp_path, *flags, "--", "python", "app.py")
    assert statuses(ran) == {"2.6.0+cpu": "bad", "2.7.0": "bad"}
    assert "installing" not in ran.stderr


def test_a_failed_download_is_an_error_that_leaves_nothing(tmp_path):
    python = fake_python(tmp_path / "user", "2.6.0", compiled=BUG)
    wheel = fake_wheel(tmp_path / "index", "2.7.0")
    wheel.write_bytes(wheel.read_bytes()[:200])
    ran = bisect(tmp_path, "--python", python, "--install", "--", "python", "app.py")
    assert ran.code == 125
    assert "pip could not install torch 2.7.0" in ran["error"] and wheel.name in ran["error"]
    assert cached(tmp_path) == set()


def test_versions_that_show_nothing_about_the_failure_are_skipped(tmp_path):
    pythons = [
        fake_python(tmp_path / "a", "2.6.0", compiled=BUG),
        fake_python(tmp_path / "b", "2.10.0"),
        fake_python(tmp_path / "c", "2.7.0", compiled="raise KeyError('another')"),
        fake_python(tmp_path / "d", "2.8.0", always=BUG),
        fake_python(tmp_path / "e", "2.4.1"),
    ]
    flags = [word for python in pythons for word in ("--python", python)]
    ran = bisect(tmp_path, *flags, "--", "python", "app.py")
    assert list(statuses(ran).values()) == ["unsupported", "bad", "different", "invalid", "good"]
    assert (ran["first_fixed"], ran["fixed"]) == (None, {"after": "2.6.0", "by": "2.10.0"})
    assert not (tmp_path / "cache/releases").exists()

    known = {"outcome": "exception", "signature": "ValueError in run: a third"}
    ran = bisect(tmp_path, write_case(tmp_path, "c", program="app.py", expect=[known]), *flags[:4])
    assert (ran.code, statuses(ran)) == (1, {"2.6.0": "different", "2.10.0": "good"})


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--", "python", "app.py"], "several --python, or --install"),
        (["--install", "--", "torchrun", "app.py"], "must start with python"),
        (["--install", "--oldest", "old", "--", "python", "app.py"], "take a version"),
    ],
)
def test_bad_usage(tmp_path, words, message):
    ran = bisect(tmp_path, "--python", sys.executable, *words)
    assert ran.code == 2 and message in ran["error"]
