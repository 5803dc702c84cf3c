"""Find Oclgrind's driver."""

import glob
import shutil
from pathlib import Path

_ICD = "liboclgrind-rt-icd.so"


def oclgrind_library() -> str | None:
    """Look under the prefix that its command is installed in."""
    if program := shutil.which("oclgrind"):
        prefix = glob.escape(str(Path(program).resolve().parents[1]))
        for folder in ("lib*", "lib*/oclgrind"):
            if found := glob.glob(f"{prefix}/{folder}/{_ICD}"):
                return found[0]
    return None
