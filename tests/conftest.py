import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent))
sys.dont_write_bytecode = True
pytest.register_assert_rewrite("cudagraph_rows", "patches")
