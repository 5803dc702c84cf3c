"""Git: the user's repository, which is only read, and the private clone, where the work is."""

from bisector.history.bisect import GitBisect
from bisector.history.clone import Clone
from bisector.history.git import GitError
from bisector.history.worktree import Worktree

__all__ = ["Clone", "GitBisect", "GitError", "Worktree"]
