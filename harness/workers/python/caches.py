"""Writes to the file that it is given where Inductor keeps its kernels and its precompiled headers.

To ask torch would take seconds. A wrong answer only costs the builds that others have cached.
"""

import getpass
import json
import os
import re
import sys
import tempfile

try:
    user = re.sub(r'[\\/:*?"<>|]', "_", getpass.getuser())
except (KeyError, OSError):
    user = f"uid_{os.getuid()}"
default = os.path.join(tempfile.gettempdir(), f"torchinductor_{user}")
kernels = os.path.abspath(os.environ.get("TORCHINDUCTOR_CACHE_DIR", default))
with open(sys.argv[1], "w") as answer:
    json.dump([kernels, os.path.join(default, "precompiled_headers")], answer)
