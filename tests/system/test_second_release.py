"""What the second release wrote still opens."""

import shutil
import sys

from support import FIXTURES, fxreduce, real_bug, write


def test_its_bundle_opens_and_fails_as_it_did():
    real_bug("bugs/scalar_constant_cumsum")
    assert fxreduce("run", FIXTURES / "second_release/bundle")["exception"] == "IndexError"


def test_a_users_folder_beside_its_bundle_is_not_taken_for_a_part_of_it(tmp_path):
    bundle = shutil.copytree(FIXTURES / "second_release/bundle", tmp_path / "bundle")
    own = write(bundle / "snapshots/epoch1.pt", "weights")
    ran = fxreduce("capture", "-o", bundle, "--", sys.executable, "-c", "pass")
    assert ran.code == 2 and "is in the way" in ran["error"] and own.read_text() == "weights"
