"""The private clone: make it, and keep it up with the user's repository."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from bisector.errors import InputError
from bisector.history.git import Git, GitError
from bisector.history.repository import Repository
from bisector.text import plain, without_credentials


class Clone(Repository):
    """A bare copy of `origin`, which is a local repository or a URL.

    A local repository is copied by hard links and only ever read. Its revisions are resolved
    there, since `HEAD` and `origin/main` would mean something else in the copy.
    """

    def __init__(self, origin: Path | str, path: Path, env: Mapping[str, str], where: str) -> None:
        """`where` says who named `origin`, for errors."""
        self.origin, self.path = origin, path
        local = Git(origin, env) if isinstance(origin, Path) else None
        super().__init__(Git(path, env), without_credentials(str(origin)), local)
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

    def _keep(self, commit: str) -> None:
        if not self.local:
            return
        if (self.path / "shallow").exists():  # the user may have deepened theirs since
            self.git.attempt("fetch", "--quiet", "--unshallow", "--", self.origin, commit)
        if self.git.maybe("rev-list", "--quiet", commit, "--not", "--all") is None:
            self.git("fetch", "--quiet", "--update-shallow", "--", self.origin, commit)
