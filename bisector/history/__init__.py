"""Git: the user's repository, which is only read, and the private clone; or a list of releases."""

from bisector.history.bisect import GitBisect
from bisector.history.clone import Clone
from bisector.history.git import GitError
from bisector.history.releases import Releases, Unpacking
from bisector.history.repository import Repository
from bisector.history.worktree import Worktree

History = Clone | Releases

__all__ = [
    "Clone",
    "GitBisect",
    "GitError",
    "History",
    "Releases",
    "Repository",
    "Unpacking",
    "Worktree",
]
