"""The code paths that Windows takes."""

import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SUITES = ["contract", "containment", "pinning", "mapping"]


@pytest.mark.native
def test_local_storage_works_without_posix_calls():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "tests.io.without_posix"]
    # The tests of repairs save, which picks its locking by `sys.platform` and not by these calls.
    command += ["-k", "not (remote or urls or everywhere or 5000 or repairs_a_location)"]
    command += [HERE / f"test_{suite}.py" for suite in SUITES]
    result = subprocess.run(command, cwd=HERE.parents[1], capture_output=True, check=False)
    assert result.returncode == 0, result.stdout.decode()
