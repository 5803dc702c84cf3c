"""What a build was seen to use besides its source, and whether that is still as it was.

A key has only what the recipe names, since it must be known before the build. The inputs are
learnt from the build itself, and a stored build is used only for as long as they stay the same.
"""

import os
import re
import shutil
import stat
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from bisector.building.accesses import Access, Use
from bisector.errors import SetupError
from bisector.recipe.named import digests
from bisector.text import fingerprint

_SYSTEM = re.compile(r"(/usr)?/(s?bin|lib(32|64|exec)?|include|share)(/|$)")
"""The system's packages own these directories."""
_CHANGES_BY_ITSELF = re.compile(r"/(proc|sys|dev|run/user|var/lib/(apt|dpkg))(/|$)")
_LARGEST_HASHED = 16 << 20
"""A larger file is known by its size and time, as the system's files are."""

_INTERPRETER = re.compile(r"(a|ba|da|k|z)?sh|g?make|ninja|[gm]?awk|(python|perl)[\d.]*")
"""These take all variables at once, so only their scripts tell which ones they may use."""
_PYTHON_MODULE = re.compile(r".*/lib/python3[\d.]*/.*\.py$")
_EXPANDED = re.compile(r"\$[({#!]*([A-Za-z_]\w*)")
_ASKS_BY_NAME = re.compile(r"environ|getenv|printenv|\$ENV\b|\bifn?def\b", re.IGNORECASE)
_SET_BY_THE_SHELL = {"PWD", "OLDPWD", "_"}
_ONLY_FOR_MESSAGES = re.compile(r"(COLOR)?TERM\w*|COLUMNS|LINES|\w*COLORS?(_FORCE)?|LANG\w*|LC_\w+")
"""Compilers and build tools ask for these, to format what they print."""


@dataclass(frozen=True)
class Inputs:
    """Each input's name, with a digest of how it was. An empty digest means that it was absent."""

    files: dict[str, str] = field(default_factory=dict)
    """A path that ends in a slash stands for the names in that directory."""
    variables: dict[str, str] = field(default_factory=dict)
    programs: dict[str, str] = field(default_factory=dict)
    """Where `$PATH` leads for each program. `$PATH` itself differs from shell to shell."""

    @classmethod
    def now(
        cls, files: Iterable[str], variables: Iterable[str], programs: Iterable[str]
    ) -> "Inputs":
        """Give these inputs as they are now, on this machine."""
        return cls(
            {path: _file_digest(path) for path in sorted(files)},
            {name: _digest(name, os.environ.get(name)) for name in sorted(variables)},
            {name: _program_digest(name) for name in sorted(programs)},
        )

    def __or__(self, other: "Inputs") -> "Inputs":
        return Inputs(
            self.files | other.files,
            self.variables | other.variables,
            self.programs | other.programs,
        )

    def from_a_worker(self, recipe_folder: Path) -> "Inputs":
        """Give the inputs of another machine's build as they are here, where it will be used.

        Raises SetupError if that machine lacked one of the recipe's own files, or had another.
        """
        here = Inputs.now(self.files, self.variables, self.programs)
        for path in filter(os.path.isfile, self.files):
            if Path(path).is_relative_to(recipe_folder) and here.files[path] != self.files[path]:
                raise SetupError(
                    f"a build asked for {path}, which its worker does not have as it is here; "
                    "list it under build.files, and it is sent there"
                )
        return here

    def changed(self) -> bool:
        """Say whether any of the inputs is no longer as it was."""
        return Inputs.now(self.files, self.variables, self.programs) != self


def files_used(accesses: Collection[Access], own: Sequence[Path], *, system: bool) -> set[str]:
    """List the files that were read or looked for, and the directories that were listed.

    What the build wrote is left out, and so is all that lies in its `own` places. With `system`
    false it ran in a root or a container, whose system files are not this machine's.
    """
    ours = tuple(f"{place}/" for place in own)
    real_folder = cache(os.path.realpath)

    def located(access: Access) -> str | None:
        if _CHANGES_BY_ITSELF.match(access.name) or (not system and _SYSTEM.match(access.name)):
            return None
        folder, name = os.path.split(access.name)
        real = os.path.normpath(os.path.join(real_folder(folder), name))
        if access.use != Use.LOOK and os.path.islink(real):
            real = os.path.realpath(real)
        if f"{real}/".startswith(ours):
            return None
        # The path is kept as it was asked for, so that a link that comes to lead elsewhere counts.
        return real if access.name.startswith(ours) else str(Path(access.name))

    places = {each: located(each) for each in accesses if each.use != Use.VARIABLE}
    paths = {access: path for access, path in places.items() if path}
    written = {os.path.realpath(path) for access, path in paths.items() if access.use == Use.WRITE}
    files = {path for path in set(paths.values()) if path != "/"}
    files -= {path for path in files if written and os.path.realpath(path) in written}
    # Python lists a script's directory only to find modules. Any package would change the system's.
    scripts = {os.path.dirname(path) for path in files if path.endswith(".py")}
    for access, path in paths.items():
        finds_modules = access.program.startswith("python") and path in scripts
        if access.use == Use.LIST and not finds_modules and not _SYSTEM.match(path):
            files.add(f"{path}/")
    return files


def variables_used(accesses: Collection[Access], steps: Sequence[str]) -> set[str]:
    """List the variables that a program asked for, or that a step or a script that ran names."""
    asked = {access.name for access in accesses if access.use == Use.VARIABLE}
    names = {name for name in asked if not _ONLY_FOR_MESSAGES.fullmatch(name)}
    scripts = {
        access.name
        for access in accesses
        if access.use == Use.READ and _INTERPRETER.fullmatch(access.program)
    }
    for text in (*steps, *map(_script_text, scripts)):
        names.update(_EXPANDED.findall(text))
        for line in filter(_ASKS_BY_NAME.search, text.splitlines()):
            names.update(re.findall(r"\w+", line))
    return names - _SET_BY_THE_SHELL - {"PATH"}


def programs_used(accesses: Collection[Access], search: str) -> set[str]:
    """Name the programs that were started from a directory on this search path."""
    folders = {os.path.normpath(folder) for folder in search.split(os.pathsep)}
    started = (os.path.split(access.name) for access in accesses if access.use == Use.RUN)
    return {name for folder, name in started if os.path.normpath(folder) in folders}


def edited_since(files: Iterable[str], time_ns: int) -> Inputs:
    """Give a digest that never matches to each file that has changed since a build began.

    The build may have read either version.
    """
    edited = (path for path in filter(os.path.isfile, files) if os.stat(path).st_ctime_ns > time_ns)
    return Inputs(dict.fromkeys(edited, f"edited after {time_ns}"))


def _script_text(path: str) -> str:
    """Read a script. The system's and Python's own count as programs, and give no text."""
    is_program = any(each.match(path) for each in (_SYSTEM, _CHANGES_BY_ITSELF, _PYTHON_MODULE))
    if is_program or not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with open(path, encoding="utf-8", errors="replace") as file:
        text = file.read(_LARGEST_HASHED)
    return "" if "\0" in text[:1024] else text


def _file_digest(path: str) -> str:
    try:
        if path.endswith("/"):
            return _digest(sorted(set(os.listdir(path)) - {"__pycache__"}))
        status = os.stat(path)
    except OSError:
        return ""
    if not stat.S_ISREG(status.st_mode):
        return "no file"
    if _SYSTEM.match(path) or status.st_size > _LARGEST_HASHED:
        return f"{status.st_size} {status.st_mtime_ns}"
    return _digest(digests([Path(path)]))


def _program_digest(name: str) -> str:
    path = shutil.which(name)
    return _digest(path and os.path.realpath(path))


def _digest(*parts: object) -> str:
    return "" if parts[-1] is None else fingerprint(*parts)[:32]
