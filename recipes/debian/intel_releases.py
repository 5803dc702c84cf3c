"""List Intel's releases of compute-runtime, or unpack one with its own IGC and gmmlib."""

from __future__ import annotations

import json
import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import dpkg
import intel_assets
from intel_assets import DRIVER, Release
from settings import FetchError, InputError, Settings, run
from unpack import from_folder, unpack

_LINES = {"current": "intel-opencl(-icd)?", "legacy": "intel-opencl-icd-legacy1?"}
_GMMLIB = r"intel-gmmlib|libigdgmm\d+"
_IGC = r"intel-igc-(core|opencl)(-\d)?"


def _driver_pattern() -> str:
    line = os.environ["LINE"]
    if line not in _LINES:
        raise InputError(f"LINE: there is no {line!r}; choose from: {', '.join(_LINES)}")
    return _LINES[line]


def list_releases(settings: Settings) -> None:
    if os.environ.get("OFFLINE"):
        raise InputError("they have not been fetched yet; run once without --offline")
    has_it = re.compile(rf"({_driver_pattern()})_.*\.deb").fullmatch
    found = [r for r in intel_assets.releases(DRIVER) if any(has_it(a.name) for a in r.assets)]
    if not found:
        raise FetchError(f"{os.environ['GITHUB']} lists no release of {DRIVER} with packages")
    found = [each for each in found if re.fullmatch(r"[\d.]+", each.tag_name)]
    for each in sorted(found, key=lambda each: list(map(int, re.findall(r"\d+", each.tag_name)))):
        kept = settings.cache / "intel" / f"{each.tag_name}.json"  # This spares a request later.
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(each.model_dump_json())
        print(each.tag_name, json.dumps({"machine": dpkg.installed_digest()}))


def _fetch(settings: Settings, version: str, listed: str) -> list[Path]:
    cache = settings.cache / "intel"
    kept = cache / f"{version}.json"
    own = Release.model_validate_json(kept.read_bytes()) if kept.exists() else None
    own = own or intel_assets.release(DRIVER, version)
    if own is None:
        raise FetchError(f"{DRIVER} no longer has the release {version}")
    driver = intel_assets.fetch(own, _driver_pattern(), cache)[0]
    compiler = intel_assets.fetch(own, _IGC, cache)
    compiler = compiler or intel_assets.fetch(intel_assets.igc_for(own), _IGC, cache)
    others = [*compiler, *intel_assets.fetch(own, _GMMLIB, cache)]
    package = dpkg.control(driver)
    also = [f"{each['Package']}={each['Version']}" for each in map(dpkg.control, others)]
    settings = replace(settings, package=package["Package"], also=[*also, *settings.also])
    with TemporaryDirectory(dir=cache) as folder:
        for file in (driver, *others):
            Path(folder, file.name).symlink_to(file)
        return from_folder(settings, Path(folder), package["Version"])


if __name__ == "__main__":
    run(list_releases if sys.argv[1] == "list" else lambda settings: unpack(settings, _fetch))
