"""`$SOURCE_DIR`: a checkout of the private clone that moves from commit to commit."""

import shutil
from pathlib import Path

from bisector.history.git import Git, GitError


class Worktree:
    """A linked worktree, so that `git describe` in a build never sees the bisection's refs."""

    def __init__(self, clone: Git, local: Git | None, path: Path) -> None:
        """`local` is the user's own repository, if that is on this machine."""
        self._clone, self._local, self.path = clone, local, path
        self._git = Git(path, clone.env)
        self.commit: str | None = None

    def check_out(self, commit: str, *, pristine: bool) -> None:
        """Files that do not change keep their times. `pristine` also removes untracked files."""
        if not self._intact():
            self.remove()
            self._clone("worktree", "add", "-ff", "--detach", "--no-checkout", self.path, commit)
        # Without this, a forced checkout rewrites every file whose inode changed.
        self._git.attempt("update-index", "-q", "--refresh")
        self._git("checkout", "--quiet", "--force", "--detach", commit)
        self.commit = commit
        if pristine:
            self._git("clean", "-ffdxq")

    def update_submodules(self, *, pristine: bool) -> None:
        """Bring the submodules to the checked-out commit, from the user's copies if possible."""
        if not (self.path / ".gitmodules").is_file():
            return
        update = ("submodule", "update", "--init", "--recursive", "--checkout")
        # `--force` rewrites nothing that is unchanged, and undoes what a build did to the rest.
        try:
            self._prefer_local_copies()
            self._git(*update, "--force")
        except GitError:
            if pristine and self.commit:  # a killed run may have left half a submodule
                self.remove()
                self.check_out(self.commit, pristine=True)
            self._git("submodule", "sync", "--recursive")
            self._git(*update, "--force")
        if pristine:
            self._git("submodule", "foreach", "--recursive", "git clean -ffdxq")

    def apply(self, patch: Path | str) -> bool:
        """Apply a patch file, or one commit's change. False if it is there already.

        The index takes the change too, so the next checkout undoes all of it.
        """
        if isinstance(patch, str):
            change, patch = (f"{patch}~", patch), self._clone.directory / "cherry-pick.patch"
            self._git("diff-tree", "--patch", "--binary", f"--output={patch}", *change)
        # A patch that was saved on Windows, or went through mail, differs in its white space.
        apply = ("apply", "--index", "--whitespace=nowarn", "--ignore-whitespace")
        if self._git.maybe(*apply, "--reverse", "--check", patch) is not None:
            return False
        self._git(*apply, "--3way", patch)
        return True

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        shutil.rmtree(self._clone.directory / "worktrees", ignore_errors=True)

    def _intact(self) -> bool:
        """A work directory that was copied, or a build that ate `.git`, points git elsewhere."""
        home = self._git.maybe("rev-parse", "--absolute-git-dir")
        return home is not None and Path(home).is_relative_to(self._clone.directory)

    def _prefer_local_copies(self) -> None:
        local = self._local
        if local is None:
            return
        modules = local.directory / local("rev-parse", "--git-common-dir") / "modules"
        listing = self._git.maybe("config", "-z", "-f.gitmodules", "--get-regexp", r"\.url$") or ""
        for entry in filter(None, listing.split("\0")):
            key = entry.partition("\n")[0]
            copy = modules / key.removeprefix("submodule.").removesuffix(".url")
            if (copy / "HEAD").is_file():
                self._git("config", key, copy)
