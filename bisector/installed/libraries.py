"""Find this machine's shared libraries."""

import glob
import os
import re
import shutil
import subprocess
from pathlib import Path


def find_library(name: str) -> Path | None:
    """Look for a library where the dynamic linker would."""
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    ldconfig = shutil.which("ldconfig", path=f"{os.defpath}:/sbin:/usr/sbin")
    if ldconfig:
        listing = os.fsdecode(subprocess.run([ldconfig, "-p"], capture_output=True).stdout)
        folders += map(os.path.dirname, re.findall(r"=> (.+)", listing))
    paths = (Path(folder, name) for folder in dict.fromkeys(folders) if folder)
    return next(filter(Path.is_file, paths), None)


def oclgrind_library() -> str | None:
    """Find Oclgrind's driver, under the prefix that its command is installed in."""
    if program := shutil.which("oclgrind"):
        prefix = glob.escape(str(Path(program).resolve().parents[1]))
        for folder in ("lib*", "lib*/oclgrind"):
            if found := glob.glob(f"{prefix}/{folder}/liboclgrind-rt-icd.so"):
                return found[0]
    return None
