"""Get a recipe's releases: those that it lists, its command prints, or conda-forge has."""

import os
import re
import subprocess
import sys
from pathlib import Path

from bisector.errors import InputError, SetupError
from bisector.history import Releases
from bisector.layout import InWork
from bisector.masking import masked, revealed_variables
from bisector.recipe import Recipe
from bisector.recipe.named import expand
from bisector.recipe.schema import ReleaseChannel
from bisector.storage import write_whole
from bisector.text import fingerprint, plain
from bisector.toolchains import conda
from bisector.toolchains.cache import ToolchainCache

_VERSION = re.compile(r"\w[\w.+~:!-]{0,99}")
_BAD_INPUT = 2
"""The exit status with which a command says that it is no use to fall back on an earlier list."""
_SECONDS = 1800
_ERROR_CHARACTERS = 1500


def open_releases(recipe: Recipe, work: Path, *, offline: bool) -> Releases:
    """Run the recipe's command if it has one. Its last answer serves if it fails, or offline."""
    releases = recipe.spec.source.releases
    if isinstance(releases, list):
        return Releases(releases)
    if isinstance(releases, ReleaseChannel):
        return _in_the_channel(releases, recipe, work, offline=offline)
    location = ("source", "releases", "command")
    where = recipe.document.where(*location)
    variables = recipe.variables | {"RECIPE_DIR": str(recipe.document.home(*location))}
    cache = work / InWork.CACHE
    cache.mkdir(parents=True, exist_ok=True)
    kept = cache / f"releases-{fingerprint(releases.command, variables)[:16]}.txt"
    if offline and kept.exists():
        return _parse(kept.read_text(encoding="utf-8"), where)
    env = {**os.environ, **variables, "XDG_CACHE_HOME": str(cache)}
    env["BISECT_DRIVER_PYTHON"] = sys.executable
    env["OFFLINE"] = "1" if offline else ""
    run = _run(releases.command, recipe.overrides.directory, env)
    if run.returncode == 0:
        listed = _parse(run.stdout, where)
        write_whole(kept, run.stdout)
        return listed
    said = masked(plain(run.stderr)).strip()[-_ERROR_CHARACTERS:] or f"exit status {run.returncode}"
    if run.returncode == _BAD_INPUT or not kept.exists():
        raise SetupError(f"{where}: the releases cannot be listed: {said}")
    earlier = _parse(kept.read_text(encoding="utf-8"), where)
    earlier.stale = said
    return earlier


def _in_the_channel(spec: ReleaseChannel, recipe: Recipe, work: Path, *, offline: bool) -> Releases:
    where = recipe.document.where("source", "releases")
    package = expand(spec.conda, recipe.variables)
    downloads = ToolchainCache().downloads
    kept = work / InWork.CACHE / f"releases-{fingerprint(package)[:16]}.txt"
    problem = "it is --offline" if offline and not kept.exists() else None
    if not offline:
        try:
            write_whole(kept, "\n".join(conda.versions_of(package, downloads)))
        except SetupError as error:
            problem = str(error)
    if not kept.exists() or not (versions := kept.read_text(encoding="utf-8").split()):
        why = problem or f"conda-forge has no {package}"
        raise SetupError(f"{where}: the releases cannot be listed: {why}")
    listed = Releases(versions)
    listed.stale = problem
    listed.start = listed.resolve(spec.start or versions[0], where)
    return listed


def _run(command: str, cwd: Path | None, env: dict[str, str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            ["/bin/sh", "-c", command],
            cwd=cwd,
            env=revealed_variables(env),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 1, "", f"no answer in {_SECONDS} seconds")


def _parse(listing: str, where: str) -> Releases:
    """Read lines that each have a version, and perhaps more text after a space."""
    details: dict[str, str] = {}
    for line in filter(None, map(str.strip, listing.splitlines())):
        version, *rest = line.split(maxsplit=1)
        if not _VERSION.fullmatch(version) or version in details:
            raise InputError(
                f"{where}: the command printed {line[:200]!r}; have it print each version once, "
                "one to a line, oldest first"
            )
        details[version] = "".join(rest)
    if not details:
        raise InputError(f"{where}: the command printed no version; have it print one to a line")
    return Releases(list(details), details=details)
