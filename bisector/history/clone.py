"""The private clone, and the questions that a bisection asks about history."""

import shutil
from collections.abc import Iterable, Mapping
from os.path import normpath
from pathlib import Path

from bisector.errors import InputError
from bisector.history.git import Git, GitError
from bisector.model import Commit
from bisector.text import plain, without_credentials


class Clone:
    """A bare copy of `origin`, which is a local repository or a URL.

    A local repository is copied by hard links and only ever read. Its revisions are resolved
    there, since `HEAD` and `origin/main` would mean something else in the copy.
    """

    def __init__(self, origin: Path | str, path: Path, env: Mapping[str, str], where: str) -> None:
        """`where` says who named `origin`, for errors."""
        self.origin, self.path = origin, path
        self.local = Git(origin, env) if isinstance(origin, Path) else None
        self.stale: str | None = None
        """Why the URL could not be fetched, if it could not."""
        if self.local:
            self._check_local(self.local, where)
        fresh = not path.exists()
        if fresh:
            # A killed clone must not be taken for a whole one.
            partial = path.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            try:
                Git(path.parent, env)("clone", "--bare", "--dissociate", "--", origin, partial)
            except GitError as error:
                raise InputError(f"{where}: cannot clone {self.name}: {error}") from None
            partial.rename(path)
        self.git = Git(path, env)
        for pattern in ("*.lock", "refs/**/*.lock", "worktrees/**/*.lock"):
            for lock in path.glob(pattern):  # left by a git that was killed
                lock.unlink()
        if self.local:
            self._follow_origin_of(self.local)
        elif not fresh:
            self.git("config", "remote.origin.url", origin)
            refs = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
            status, _, error_text = self.git.attempt("fetch", "--quiet", "origin", *refs)
            self.stale = without_credentials(plain(error_text)) if status else None

    @property
    def name(self) -> str:
        return without_credentials(str(self.origin))

    def _check_local(self, local: Git, where: str) -> None:
        status, inner, error = local.attempt("rev-parse", "--show-prefix")
        if status or inner:
            why = plain(error) or "it is a directory inside one"
            raise InputError(
                f"{where}: {self.name} is not a git repository ({why}); name the clone's top"
            )

    def _follow_origin_of(self, local: Git) -> None:
        """Relative submodule URLs, and a partial clone's missing files, need the user's origin."""
        url = local.maybe("config", "remote.origin.url") or str(self.origin)
        if ":" not in url:
            url = str(local.directory / url)
        self.git("config", "remote.origin.url", url)
        if local.maybe("config", "--bool", "remote.origin.promisor") == "true":
            self.git("config", "remote.origin.promisor", "true")

    @property
    def shallow(self) -> bool:
        return (self.local or self.git)("rev-parse", "--is-shallow-repository") == "true"

    def resolve(self, revision: str, where: str) -> str:
        """The full hash, with the commit present in the clone. `where` is for the error."""
        if revision.startswith("-"):
            raise InputError(f"{where}: {revision!r} looks like an option; give a tag or a hash")
        source = self.local or self.git
        names = [revision] if self.local else [revision, revision.removeprefix("origin/")]
        for name in names:
            # In two steps, since `^{commit}` would become part of a `:/text` search.
            status, found, error = source.attempt("rev-parse", "--verify", name)
            if "refname" in error and "is ambiguous" in error and len(name) < 40:
                raise InputError(
                    f"{where}: {revision!r} names more than one thing in {self.name}; write "
                    f"refs/tags/{revision}, refs/heads/{revision} or a full hash"
                )
            peeled = (
                None if status else source.maybe("rev-parse", "--verify", f"{found}^{{commit}}")
            )
            if peeled and peeled.isalnum():
                self._keep(peeled)
                return peeled
        cure = "check its spelling, or fetch it first"
        if "is ambiguous" in error:
            cure = "several commits start like this, so give more digits"
        elif self.shallow:
            cure = "the clone is shallow, so run `git fetch --unshallow` there"
        raise InputError(f"{where}: unknown revision {revision!r} in {self.name}; {cure}")

    def _keep(self, commit: str) -> None:
        if not self.local:
            return
        if (self.path / "shallow").exists():  # the user may have deepened theirs since
            self.git.attempt("fetch", "--quiet", "--unshallow", "--", self.origin, commit)
        if self.git.maybe("rev-list", "--quiet", commit, "--not", "--all") is None:
            self.git("fetch", "--quiet", "--update-shallow", "--", self.origin, commit)

    def between(self, old: str, new: str) -> list[list[str]]:
        """Each commit that `new` has and `old` lacks, with its parents; parents first."""
        text = self.git("rev-list", "--topo-order", "--reverse", "--parents", new, f"^{old}")
        return [line.split() for line in text.splitlines()]

    def related(self, one: str, other: str) -> bool:
        return self.git.maybe("merge-base", one, other) is not None

    def contains(self, commit: str, other: str) -> bool:
        return self.git.maybe("merge-base", "--is-ancestor", other, commit) is not None

    def has(self, commit: str, path: str) -> bool:
        return self.git.maybe("rev-parse", "--verify", f"{commit}:{normpath(path)}") is not None

    def text(self, commit: str, path: str) -> str | None:
        return self.git.maybe("cat-file", "blob", f"{commit}:{normpath(path)}")

    def first_parents(self, commit: str) -> list[str]:
        """`commit`, its first parent, that one's first parent, and so on."""
        return self.git("rev-list", "--first-parent", commit).split()

    def tree(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}")

    def describe(self, hashes: Iterable[str]) -> dict[str, Commit]:
        wanted = list(hashes)
        if not wanted:
            return {}
        form = "--format=%H%x00%s%x00%an%x00%as"
        fields = self.git("log", "--no-walk", "--stdin", "-z", form, lines=wanted).split("\0")
        rows = (fields[n : n + 4] for n in range(0, len(fields) - 3, 4))
        return {row[0]: Commit(*map(plain, row)) for row in rows}

    def changed_files(self, hashes: Iterable[str]) -> dict[str, list[str]]:
        """What each commit touches. Merges and empty commits are left out."""
        wanted = set(hashes)
        text = self.git("diff-tree", "--stdin", "-r", "-z", "--name-only", lines=wanted)
        changes: dict[str, list[str]] = {}
        files: list[str] = []
        for field in filter(None, text.split("\0")):
            if field in wanted:
                files = changes[field] = []
            else:
                files.append(field)
        return changes
