"""Tell Ubuntu's suites from Debian's, since each has its own archive and keys."""

import csv
import platform
from pathlib import Path

KEYRING = "/usr/share/keyrings/ubuntu-archive-keyring.gpg"
COMPONENTS = ("main", "universe")
_KNOWN = {"trusty", "xenial", "bionic", "focal", "jammy", "noble", "oracular", "plucky"}
_KNOWN |= {"questing", "resolute"}
_LIST = Path("/usr/share/distro-info/ubuntu.csv")


def is_ubuntus(suite: str) -> bool:
    """The machine's own list, if it has one, may know later releases."""
    rows = csv.DictReader(_LIST.read_text().splitlines()) if _LIST.exists() else ()
    return suite.partition("-")[0] in _KNOWN | {row["series"] for row in rows}


def mirror() -> str:
    if platform.machine() in ("x86_64", "i686"):
        return "http://archive.ubuntu.com/ubuntu"
    return "http://ports.ubuntu.com/ubuntu-ports"
