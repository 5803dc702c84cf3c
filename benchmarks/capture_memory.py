"""Give the peak memory of an application with 1 GiB of data, alone and during a `capture`."""

import os
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

APPLICATION = [sys.executable, str(Path(__file__).parent / "applications/large_buffer.py")]
POCL = "/etc/OpenCL/vendors/pocl.icd"


def private_memory(process):
    """Count what the system cannot take back. Pages of files that are only mapped are left out."""
    with suppress(psutil.Error):
        memory = process.memory_info()
        return memory.rss - memory.shared
    return 0


def measure(name, command):
    started, peak = time.monotonic(), 0
    running = subprocess.Popen(command, env=os.environ | {"OCL_ICD_VENDORS": POCL})
    while running.poll() is None:
        peak = max(peak, sum(map(private_memory, psutil.Process().children(recursive=True))))
        time.sleep(0.05)
    seconds = time.monotonic() - started
    print(f"{name}: exit {running.returncode}, {peak / 1e9:.2f} GB, {seconds:.0f} s", flush=True)


def main():
    measure("alone", APPLICATION)
    with TemporaryDirectory() as folder:
        command = ["bisect-driver", "capture", "--run", shlex.join(APPLICATION), "--icd", POCL]
        measure("captured", [*command, "--against", "-DSTEP=2", "--output", f"{folder}/probe"])


if __name__ == "__main__":
    main()
