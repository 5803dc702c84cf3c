"""Read `.icd` files, which tell an OpenCL loader what drivers there are."""

import codecs
import os
import sys
from pathlib import Path

_VENDORS = Path("/etc/OpenCL/vendors")


def library_named_by(icd: Path) -> str:
    """Give the path or the bare name on the file's first line. Raises OSError."""
    text = icd.read_bytes().removeprefix(codecs.BOM_UTF8)
    return os.fsdecode(text.strip().partition(b"\n")[0].strip())


def system_icds() -> list[Path]:
    """List the `.icd` files that the machine's loader reads."""
    place = Path(os.environ.get("OCL_ICD_VENDORS") or _VENDORS)
    files = [place] if place.suffix == ".icd" else sorted(place.glob("*.icd"))
    return [icd for icd in files if os.access(icd, os.R_OK)]


def system_drivers() -> list[str]:
    """List the libraries that the machine's loader offers by default."""
    return [library_named_by(icd) for icd in _VENDORS.glob("*.icd") if os.access(icd, os.R_OK)]


def list_devices_command(*library: str) -> list[str]:
    return [sys.executable, "-IS", str(Path(__file__).with_name("list_devices.py")), *library]
