"""The process that cleans up after a killed one."""

import subprocess
import sys

REGISTER_FROM_THREADS = """
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from zshrink.engine.watchdog import register_directory

with ThreadPoolExecutor(8) as executor:
    list(executor.map(register_directory, Path(sys.argv[1]).iterdir()))
print(len(psutil.Process().children()))
"""


def test_threads_share_one_watchdog(tmp_path):
    for index in range(8):
        (tmp_path / f"work-directory-{index}").mkdir()
    assert (
        int(subprocess.check_output([sys.executable, "-c", REGISTER_FROM_THREADS, tmp_path])) == 1
    )
