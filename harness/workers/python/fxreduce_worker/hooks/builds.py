"""Makes Inductor's C++ builds safe to share between processes that may be killed at any time."""

import hashlib
import json
import os
import re
import shlex
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch._inductor import codecache, cpp_builder

from ..base import channel
from ..base.patching import around

_MOST_PLAIN_BUILDS = 3
_PARTIAL = "fxreduce-"
header_is_wanted = False  # many builds are expected


def install() -> None:
    make_atomic()
    _reuse_objects()

    @around(codecache, "get_lock_dir")
    def _lock_dir(_original: Callable[[], str]) -> str:
        return str(channel.scratch("locks"))

    if hasattr(codecache, "_HEADER_LOCK_DIR"):
        codecache._HEADER_LOCK_DIR = str(channel.scratch("locks"))

    _precompile_once_it_pays()


def _precompile_once_it_pays() -> None:
    """Precompiling Inductor's header takes as long as three builds that parse it themselves."""
    does_without = False

    @around(codecache, "_precompile_header")
    def _header(original: Callable[..., str], header: str, command: str, **options: Any) -> str:
        nonlocal does_without
        # Inductor preprocesses the header again in each process, only to find the same file.
        note = channel.scratch("headers") / hashlib.sha1((header + command).encode()).hexdigest()
        does_without = (
            not header_is_wanted
            and len(os.listdir(channel.scratch("plain builds"))) < _MOST_PLAIN_BUILDS
            and not _has_precompiled()
        )
        if does_without:
            return ""
        if not note.exists():
            write_atomically(note, json.dumps(original(header, command, **options)))
        return str(json.loads(note.read_text()))

    @around(cpp_builder, "run_compile_cmd")
    def _count(original: Callable[..., Any], command: str, cwd: str) -> Any:
        if does_without:
            (channel.scratch("plain builds") / hashlib.sha1(command.encode()).hexdigest()).touch()
        return original(command, cwd)


def _has_precompiled() -> bool:
    built = Path(codecache._HEADER_DIR).glob("*.[gp]ch")
    return any(not file.name.startswith(_PARTIAL) for file in built)


def _reuse_objects() -> None:
    """AOTInductor compiles its wrapper anew each time, and most candidates have the same one."""

    @around(cpp_builder, "run_compile_cmd")
    def _compile(original: Callable[..., Any], command: str, cwd: str) -> Any:
        words = shlex.split(command)
        sources = [word for word in words if word.endswith(".cpp")]
        if "-c" not in words or "-o" not in words or len(sources) != 1:
            return original(command, cwd)
        target = words[words.index("-o") + 1]
        flags = [word for word in words if word not in (target, sources[0])]
        # Comments name the lines of the script that each part has come from.
        code = re.sub(r"(?m)^\s*//.*\n", "", Path(cwd, sources[0]).read_text())
        kept = channel.scratch("objects") / hashlib.sha1(repr((flags, code)).encode()).hexdigest()
        if kept.exists():
            return _copy_atomically(kept, Path(cwd, target))
        output = original(command, cwd)
        _copy_atomically(Path(cwd, target), kept)
        return output


def _copy_atomically(source: Path, target: Path) -> None:
    Path(shutil.copyfile(source, f"{target}.{os.getpid()}")).rename(target)


def make_atomic() -> None:
    """Inductor trusts any file at a target's path, so a target must appear whole or not at all."""

    @around(cpp_builder, "run_compile_cmd")
    def _compile(original: Callable[..., Any], command: str, cwd: str) -> Any:
        words = shlex.split(command)
        if "-o" not in words:
            return original(command, cwd)
        at = words.index("-o") + 1
        target = Path(cwd, words[at])
        partial = target.with_name(f"{_PARTIAL}{os.getpid()}-{target.name}")
        try:
            note = channel.scratch("partial") / partial.name
            note.write_text(str(partial))
        except OSError:  # A process that the program has detached can outlive fxreduce.
            return original(command, cwd)
        words[at] = str(partial)
        words += _faster(words[0])
        linker = _faster_linker(words)
        try:
            output = original(shlex.join(words + linker), cwd)
        except Exception as error:
            if not linker or not re.search("collect2|linker", str(error)):
                raise
            output = original(shlex.join(words), cwd)
        partial.rename(target)
        note.unlink(missing_ok=True)
        return output


def _faster(compiler: str) -> list[str]:
    """Flags that leave the output as it is: no unread warnings, and less garbage collection."""
    return ["-w"] if cpp_builder._is_clang(compiler) else ["-w", "--param=ggc-min-heapsize=1048576"]


def _faster_linker(words: list[str]) -> list[str]:
    """The default linker spends a third of a kernel's build time on libtorch's symbols."""
    is_kernel = "-shared" in words and not any(word.endswith(".o") for word in words)
    return ["-fuse-ld=gold"] if is_kernel and shutil.which("ld.gold") else []


def write_atomically(path: Path, text: str) -> None:
    partial = path.with_name(f"{path.name}.{os.getpid()}")
    partial.write_text(text)
    partial.rename(path)
