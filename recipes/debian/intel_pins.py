"""Put the IGC and gmmlib that a commit of compute-runtime pins into the prefix.

An IGC that has a release is downloaded. Anything else is built, once for each revision.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import intel_assets
from intel_assets import COMPILER, pinned
from settings import FetchError, UnusableError

_IGC_PACKAGES = r"intel-igc-(core|opencl)(-\d|-devel)?"
_IGC_FLAGS = ["-DIGC_BUILD__VC_ENABLED=OFF", "-DIGC_OPTION__SPIRV_TOOLS_MODE=Prebuilds"]
_IGC_FLAGS += [
    "-DIGC_OPTION__LLVM_MODE=Prebuilds",
    "-DIGC_OPTION__USE_PREINSTALLED_SPRIV_HEADERS=ON",
]


def _run(*command: str | Path) -> None:
    if subprocess.run(command).returncode:
        raise UnusableError(f"`{shlex.join(map(str, command[:2]))}` failed")


def _download_igc(revision: str, home: Path, into: Path) -> bool:
    is_a_hash = re.fullmatch("[0-9a-f]{40}", revision)
    release = None if is_a_hash else intel_assets.release(COMPILER, revision)
    debs = intel_assets.fetch(release, _IGC_PACKAGES, home) if release else []
    if not any("-devel_" in deb.name for deb in debs):
        return False
    for deb in debs:
        _run("dpkg-deb", "--extract", deb, home / "unpacked")
    shutil.copytree(home / "unpacked/usr/local", into, symlinks=True)
    shutil.rmtree(home / "unpacked")
    return True


def _build(name: str, revision: str, home: Path, into: Path, flags: list[str]) -> None:
    source, url = home / name, os.environ[f"{name.upper()}_REPO"]
    fetch: list[str | Path] = ["git", "-C", source, "fetch", "--quiet", "--tags"]
    if not source.exists():
        fetch = ["git", "clone", "--quiet", "--no-checkout", "--", url, source]
    known = subprocess.run(["git", "-C", source, "cat-file", "-e", revision], capture_output=True)
    if known.returncode and subprocess.run(fetch).returncode:
        raise FetchError(f"{url} cannot be fetched")
    _run("git", "-C", source, "checkout", "--quiet", "--force", "--detach", revision, "--")
    places = ["-DCMAKE_INSTALL_PREFIX=/usr/local", "-DCMAKE_INSTALL_LIBDIR=lib"]
    shutil.rmtree(home / "build", ignore_errors=True)
    how = ["-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_POLICY_VERSION_MINIMUM=3.5"]
    _run("cmake", "-S", source, "-B", home / "build", *how, *places, *flags)
    jobs = f"-j{os.environ['JOBS']}"
    _run("env", f"DESTDIR={home / 'staged'}", "ninja", "-C", home / "build", jobs, "install")
    (home / "staged/usr/local").rename(into)


def _provide(name: str, revision: str) -> Path:
    flags = [*_IGC_FLAGS, *shlex.split(os.environ["IGC_FLAGS"])]
    flags = flags if name == "igc" else ["-DRUN_TEST_SUITE=OFF"]
    home = Path(os.environ["XDG_CACHE_HOME"], "pinned", name)
    kept, partial = home / f"at-{quote(revision, safe='')}", home / "partial"
    if not kept.exists():
        shutil.rmtree(partial, ignore_errors=True)
        home.mkdir(parents=True, exist_ok=True)
        if not (name == "igc" and _download_igc(revision, home, partial)):
            _build(name, revision, home, partial, flags)
        partial.rename(kept)
    return kept


def main() -> None:
    prefix, manifest = Path(os.environ["PREFIX"]), Path("manifests/manifest.yml").read_text()
    for name in ("gmmlib", "igc"):
        revision = pinned(manifest, name)
        if revision is None or revision.startswith("-"):
            raise UnusableError(f"manifests/manifest.yml pins no {name}")
        # The copies get new times, so that the driver is compiled again against other headers.
        _run("cp", "-RP", f"{_provide(name, revision)}/.", prefix)
    for file in prefix.glob("lib/pkgconfig/*.pc"):
        file.write_text(file.read_text().replace("/usr/local", str(prefix)))


if __name__ == "__main__":
    try:
        main()
    except UnusableError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.status)
