"""Prints what `bisect` needs to know of this interpreter. It does not import torch."""

import importlib.util
import json
import runpy
import site
import sys
import sysconfig
from pathlib import Path


def torch_version() -> str:
    spec = importlib.util.find_spec("torch")
    if not spec or not spec.origin:
        return ""
    return str(runpy.run_path(str(Path(spec.origin).with_name("version.py")))["__version__"])


def main() -> None:
    sites = {*site.getsitepackages(), site.getusersitepackages()}
    config = Path(sys.prefix, "pyvenv.cfg")
    threading = "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
    facts = {
        "torch": torch_version(),
        "abi": sysconfig.get_config_var("SOABI"),
        "library": f"lib/python{sysconfig.get_python_version()}{threading}/site-packages",
        "sites": [entry for entry in sys.path if entry in sites],
        "has_pip": importlib.util.find_spec("pip") is not None,
        "made_by_uv": config.is_file() and b"\nuv = " in config.read_bytes(),
    }
    print("\n" + json.dumps(facts))


main()
