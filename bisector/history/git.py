"""Run git so that neither the user's configuration nor their environment changes the answer."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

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
_OPTIONS = [word for name, value in _CONFIG.items() for word in ("-c", f"{name}={value}")]
_ENV = {"LANGUAGE": "C", "LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0"}


class GitError(SetupError):
    """A git command failed."""


class Git:
    """Git in one directory."""

    def __init__(self, directory: Path, env: Mapping[str, str]) -> None:
        if not shutil.which("git"):
            raise SetupError("git is not installed; install it, or put it on PATH")
        self.directory, self.env = directory, env

    @cached_property
    def common_dir(self) -> Path:
        """Where the repository keeps its objects and submodules, also for a linked worktree."""
        return self.directory / self("rev-parse", "--git-common-dir")

    def attempt(self, *args: str | Path, lines: Iterable[str] = ()) -> tuple[int, str, str]:
        """The exit code, and both outputs less their last newline. `lines` go to standard input."""
        if not self.directory.is_dir():
            return 128, "", f"{self.directory} is missing"
        inherited = {k: v for k, v in os.environ.items() if k not in REPOSITORY_VARIABLES}
        run = subprocess.run(
            ["git", *_OPTIONS, "-C", self.directory, *args],
            input="".join(f"{line}\n" for line in lines).encode(),
            capture_output=True,
            env={**inherited, **_ENV, **self.env},
        )
        out, err = run.stdout.decode(errors="replace"), run.stderr.decode(errors="replace")
        return run.returncode, out.removesuffix("\n"), err.removesuffix("\n")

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

    def settings(self, *query: str) -> dict[str, str]:
        """Read what `git config` lists with these options."""
        listing = self.maybe("config", "-z", *query) or ""
        entries = (entry.partition("\n") for entry in listing.split("\0") if entry)
        return {name: value for name, _, value in entries}


def _failure(command: str | Path, status: int, said: str) -> BaseException:
    if status in (-2, 130):  # Ctrl-C reaches git as well as us.
        return KeyboardInterrupt()
    return GitError(f"git {command} failed: {without_credentials(plain(said))}")
