"""Run git so that neither the user's configuration nor their environment changes the answer."""

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryFile

from bisector.errors import SetupError
from bisector.masking import without_credentials
from bisector.text import plain

REPOSITORY_VARIABLES = (
    "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE", "GIT_PREFIX", "GIT_GRAFT_FILE",
    "GIT_SHALLOW_FILE", "GIT_REPLACE_REF_BASE", "GIT_NO_REPLACE_OBJECTS", "GIT_TEMPLATE_DIR",
)  # fmt: skip
"""Inherited from a hook or a script, these would turn a git command on another repository."""

# The rest of the user's configuration stays: it holds their credentials and proxies.
_CONFIG = {
    "core.autocrlf": "false",
    "core.eol": "lf",
    "core.attributesFile": os.devnull,
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.sparseCheckout": "false",
    "color.ui": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "log.showSignature": "false",
    "i18n.logOutputEncoding": "UTF-8",
    "submodule.recurse": "false",
    "fetch.recurseSubmodules": "false",
    "clone.defaultRemoteName": "origin",
    "safe.bareRepository": "all",
    "protocol.file.allow": "always",
}
_ENV = {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0"}


class GitError(SetupError):
    """A git command failed."""


class Git:
    """Git in one directory."""

    def __init__(self, directory: Path, env: Mapping[str, str], index: Path | None = None) -> None:
        if not shutil.which("git"):
            raise SetupError("git is not installed; install it, or put it on PATH")
        import git  # GitPython fails on import, with a traceback, where git is missing

        self.directory, self.env = directory, env
        self._git = git.Git(directory)
        self._index = {"GIT_INDEX_FILE": str(index)} if index else {}
        inherited = [name for name in REPOSITORY_VARIABLES if name in os.environ]
        unset = [f"-u{name}" for name in inherited if name not in self._index]
        self._command = ["env", *unset, "git"] if unset else ["git"]
        self._command += [word for item in _CONFIG.items() for word in ("-c", "=".join(item))]

    def attempt(self, *args: str | Path, lines: Iterable[str] = ()) -> tuple[int, str, str]:
        """The exit code, output and error output. `lines` go to standard input."""
        if not self.directory.is_dir():  # GitPython would fall back on the current directory
            return 128, "", f"{self.directory} is missing"
        with TemporaryFile() as stdin:
            stdin.writelines(f"{line}\n".encode() for line in lines)
            stdin.seek(0)
            status, out, err = self._git.execute(
                [*self._command, *map(str, args)],
                istream=stdin,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                env={**_ENV, **self.env, **self._index},
            )
        return status, out.decode(errors="replace"), err

    def __call__(self, *args: str | Path, lines: Iterable[str] = ()) -> str:
        status, out, err = self.attempt(*args, lines=lines)
        if status:
            raise _failure(args[0], status, err or out)
        return out

    def holds(self, *args: str | Path) -> bool:
        """Ask a question that git answers with the exit status 0 or 1. Any other is an error."""
        status, out, err = self.attempt(*args)
        if status not in (0, 1):
            raise _failure(args[0], status, err or out)
        return status == 0

    def maybe(self, *args: str | Path) -> str | None:
        """The output, or None if git says no."""
        status, out, _ = self.attempt(*args)
        return None if status else out


def _failure(command: str | Path, status: int, said: str) -> BaseException:
    if status in (-2, 130):  # Ctrl-C reaches git as well as us.
        return KeyboardInterrupt()
    return GitError(f"git {command} failed: {without_credentials(plain(said))}")
