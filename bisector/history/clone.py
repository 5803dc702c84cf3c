"""The private clone: make it, and keep it up with the user's repository."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from bisector.errors import InputError
from bisector.history.git import Git, GitError
from bisector.history.repository import Repository
from bisector.masking import without_credentials
from bisector.text import plain

_FOLLOWED = (
    r"^(remote\..*\.(url|promisor|partialclonefilter|lfsurl)|extensions\.partialclone"
    r"|filter\.lfs\..*|lfs\..*)$"
)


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
        """Why the origin could not be fetched, if it could not."""
        if self.local:
            require_a_repository(self.local, where)
        fresh = not path.exists()
        if fresh:
            # A killed clone must not be taken for a whole one.
            partial = path.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            try:
                how = ["--no-local"] if self.local and _has_linked_objects(self.local) else []
                Git(path.parent, env)(
                    "clone", "--bare", "--dissociate", *how, "--", origin, partial
                )
            except GitError as error:
                raise InputError(f"{where}: cannot clone {self.name}: {error}") from None
            partial.rename(path)
        for pattern in ("*.lock", "refs/**/*.lock", "worktrees/**/*.lock"):
            for lock in path.glob(pattern):  # left by a git that was killed
                lock.unlink()
        if self.local:
            settings = _settings(self.local)
            lfs_storage = settings.pop("lfs.storage", "") or "lfs"
            self._follow_settings_of(self.local, settings)
            self._link_new_files(self.local.common_dir, lfs_storage)
            self._follow_refs_of(self.local, "refs/replace", "refs/tags")
        elif not fresh:
            self.git("config", "remote.origin.url", origin)
            refs = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
            status, _, error_text = self.git.attempt("fetch", "--quiet", "origin", *refs)
            self.stale = without_credentials(plain(error_text)) if status else None

    def follow_branches(self) -> None:
        """Take over the user's branches, and those of their remotes, as they are now."""
        if self.local:
            self._follow_refs_of(self.local, "refs/heads", "refs/remotes")

    def _follow_settings_of(self, local: Git, settings: dict[str, str]) -> None:
        """Copy the user's remotes and LFS settings.

        Relative submodule URLs, a partial clone's missing files and large files need them.
        """
        wanted = {"remote.origin.url": str(self.origin)} | settings
        for name, url in wanted.items():
            if name.startswith("remote.") and name.endswith(".url") and ":" not in url:
                wanted[name] = str(local.directory / url)
        # Older versions of git name a partial clone's remote here, and nowhere else.
        if remote := wanted.pop("extensions.partialclone", None):
            wanted[f"remote.{remote}.promisor"] = "true"
        present = _settings(self.git)
        for name, value in wanted.items():
            if present.get(name) != value:
                self.git("config", "--", name, value)

    def _link_new_files(self, home: Path, lfs_storage: str) -> None:
        """Take over what a fetch does not bring: LFS objects, and a partial clone's packs."""
        folders = {home / lfs_storage / "objects": self.path / "lfs/objects"}
        if self.is_partial:
            folders[home / "objects/pack"] = self.path / "objects/pack"
        for theirs, ours in folders.items():
            # A pack counts once its index is there, so that comes last.
            for file in sorted(theirs.rglob("*"), key=lambda path: path.suffix == ".idx"):
                copy = ours / file.relative_to(theirs)
                if file.is_file() and not copy.exists() and file.name != "multi-pack-index":
                    _link_or_copy(file, copy)

    def _follow_refs_of(self, local: Git, *prefixes: str) -> None:
        """Bring these refs up to date with the user's."""
        listing = ("for-each-ref", "--format=%(objectname) %(refname)", *prefixes)
        if local(*listing) != self.git(*listing):
            specs = [f"+{prefix}/*:{prefix}/*" for prefix in prefixes]
            fetch = ("fetch", "--quiet", "--prune", "--update-shallow", "--", self.origin)
            status, _, error = self.git.attempt(*fetch, *specs)
            self.stale = plain(error) if status else None

    def _keep(self, commit: str) -> None:
        if not self.local:
            return
        if (self.path / "shallow").exists():  # the user may have deepened theirs since
            self.git.attempt("fetch", "--quiet", "--unshallow", "--", self.origin, commit)
        if self.git.maybe("rev-list", "--quiet", commit, "--not", "--all") is None:
            self.git("fetch", "--quiet", "--update-shallow", "--", self.origin, commit)


def require_a_repository(local: Git, where: str) -> None:
    """Raise InputError unless the directory is the top of a repository. `where` named it."""
    status, inner, error = local.attempt("rev-parse", "--show-prefix")
    if status or inner:
        why = plain(error) or "it is a directory inside one"
        raise InputError(
            f"{where}: {local.directory} is not a git repository ({why}); name the clone's top"
        )


def _settings(git: Git) -> dict[str, str]:
    """Read those of a repository's own settings that say where its missing files come from."""
    return git.settings("--local", "--includes", "--get-regexp", _FOLLOWED)


def _has_linked_objects(local: Git) -> bool:
    """Git refuses to copy symbolic links, such as the `repo` tool makes, so those are fetched."""
    objects = local.common_dir / "objects"
    return any(path.is_symlink() for path in (objects, *objects.glob("*"), *objects.glob("pack/*")))


def _link_or_copy(file: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(file, copy)
    except OSError:  # It is on another file system, or belongs to another user.
        partial = Path(shutil.copyfile(file, copy.with_name("incoming")))
        partial.replace(copy)
