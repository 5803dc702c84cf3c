"""`$SOURCE_DIR`: a checkout of the private clone that moves from commit to commit."""

import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from bisector.history.git import Git
from bisector.history.submodules import MissingSubmodule, update_submodules
from bisector.storage import remove


class Worktree:
    """A linked worktree, so that `git describe` in a build never sees the bisection's refs."""

    def __init__(self, clone: Git, local: Git | None, path: Path) -> None:
        """`local` is the user's own repository, if that is on this machine."""
        self._clone, self._local, self.path = clone, local, path
        self._git = Git(path, clone.env)
        self.commit: str | None = None

    def check_out(self, commit: str, *, pristine: bool) -> None:
        """Check out the commit. Unchanged files keep their times, unless it is to be `pristine`.

        A pristine checkout starts from no file at all, since git does not rewrite an unchanged
        file even if its attributes have changed.
        """
        if not self._intact():
            shutil.rmtree(self.path, ignore_errors=True)
            shutil.rmtree(self._clone.directory / "worktrees", ignore_errors=True)
            self._clone("worktree", "add", "-ff", "--detach", "--no-checkout", self.path, commit)
        elif pristine:
            for entry in self.path.iterdir():
                if entry.name != ".git":
                    remove(entry)
        else:
            # Without this, a forced checkout rewrites every file whose inode changed.
            self._git.attempt("update-index", "-q", "--refresh")
        self._git("checkout", "--quiet", "--force", "--detach", commit)
        self.commit = commit

    def update_submodules(
        self, wanted: bool | Sequence[str], unreachable: Collection[str]
    ) -> list[MissingSubmodule]:
        """Bring the wanted submodules to the checked-out commit, and return those that failed."""
        return update_submodules(self._git, self._local, wanted, unreachable)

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

    def _intact(self) -> bool:
        """A work directory that was copied, or a build that ate `.git`, points git elsewhere."""
        home = self._git.maybe("rev-parse", "--absolute-git-dir")
        return home is not None and Path(home).is_relative_to(self._clone.directory)
