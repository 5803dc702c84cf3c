"""Check out a commit's submodules. One that cannot be fetched is left empty, and reported."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from os.path import normpath
from pathlib import Path
from typing import NamedTuple

from bisector.history.git import Git, GitError
from bisector.storage import empty, remove, require_room


class MissingSubmodule(NamedTuple):
    """A submodule that could not be fetched."""

    path: str
    source: str
    """What is not worth trying again: its URL, or its URL and one commit there."""
    error: str


@dataclass(frozen=True)
class _Submodule:
    name: str
    path: str
    url: str
    commit: str


def update_submodules(
    git: Git, local: Git | None, wanted: bool | Sequence[str], unreachable: Collection[str]
) -> list[MissingSubmodule]:
    """Update the checkout's submodules, from the copies in the user's `local` clone if possible.

    `unreachable` holds the sources that have failed before, which are not tried again.
    """
    missing = []
    for submodule in _submodules(git):
        folder = git.directory / submodule.path
        is_wanted = wanted if isinstance(wanted, bool) else submodule.path in map(normpath, wanted)
        known = {submodule.url, f"{submodule.url} {submodule.commit}"}.intersection(unreachable)
        if not is_wanted:
            empty(folder)
        elif known:
            empty(folder)
            missing.append(MissingSubmodule(submodule.path, known.pop(), "it failed before"))
        elif failure := _update(git, local, submodule):
            empty(folder)  # Another commit's files must not stand in for this one's.
            missing.append(failure)
    return missing


def _submodules(git: Git) -> list[_Submodule]:
    if not (git.directory / ".gitmodules").is_file():
        return []
    settings = git.settings("--file=.gitmodules", "--list")
    found = []
    for key, path in settings.items():
        if key.endswith(".path"):
            name = key.removeprefix("submodule.").removesuffix(".path")
            entry = (git.maybe("ls-tree", "HEAD", "--", normpath(path)) or "").split()
            if entry[1:2] == ["commit"] and ".." not in Path(name).parts:
                url = settings.get(f"submodule.{name}.url", path)
                found.append(_Submodule(name, normpath(path), url, entry[2]))
    return found


def _update(git: Git, local: Git | None, submodule: _Submodule) -> MissingSubmodule | None:
    repository = Path(git("rev-parse", "--absolute-git-dir"), "modules", submodule.name)
    copy = _users_copy(local, submodule)
    if copy:
        git("config", f"submodule.{submodule.name}.url", copy)
    # The user's copy may lack the commit, the URL may have moved, or a clone was cut off.
    worth_a_second_try = copy is not None or repository.exists()
    error = _fetch(git, submodule)
    if error and worth_a_second_try:
        remove(repository)
        empty(git.directory / submodule.path)
        git.attempt("submodule", "sync", "--recursive", "--", submodule.path)
        error = _fetch(git, submodule)
    if error is None:
        return None
    require_room([git.directory], error)
    url_works = copy is not None or (repository / "HEAD").is_file()
    source = f"{submodule.url} {submodule.commit}" if url_works else submodule.url
    return MissingSubmodule(submodule.path, source, " ".join(error.split())[:300])


def _fetch(git: Git, submodule: _Submodule) -> str | None:
    """Return git's error, if there is one. `--force` undoes what a build did to the files."""
    unattended = Git(git.directory, {**git.env, "GIT_TERMINAL_PROMPT": "0"})
    options = ("--init", "--recursive", "--checkout", "--force")
    try:
        unattended("submodule", "update", *options, "--", submodule.path)
    except GitError as error:
        return str(error)
    return None


def _users_copy(local: Git | None, submodule: _Submodule) -> Path | None:
    if local is None:
        return None
    copy = local.common_dir / "modules" / submodule.name
    return copy if (copy / "HEAD").is_file() else None
