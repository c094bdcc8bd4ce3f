"""The fences that the other tests rely on do stop a stray read."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

READ = """
import ctypes, resource
from tests.kernels.conftest import beside_guard_page
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
array = beside_guard_page([1.0, 2.0, 3.0], {side!r})
print(array.sum(), flush=True)
ctypes.string_at(array.ctypes.data + {offset}, 1)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize(("side", "offset"), [("start", -1), ("end", 24)])
def test_reading_one_byte_too_far_is_fatal(side, offset):
    command = [sys.executable, "-c", READ.format(side=side, offset=offset)]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, check=False)
    assert float(run.stdout) == 6
    assert -run.returncode in (signal.SIGSEGV, signal.SIGBUS)
