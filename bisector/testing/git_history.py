"""What git can tell a search: which commits look like reverts, and what `git bisect` would do."""

from collections.abc import Mapping
from pathlib import Path

from bisector.building.builds import Builds
from bisector.history import Clone, GitBisect
from bisector.history.undoing import commits_that_may_undo
from bisector.layout import InWork
from bisector.model import Verdict
from bisector.search import Graph
from bisector.span import Span


class GitHistory:
    """For a list of releases there is no git, and each answer is empty."""

    def __init__(self, builds: Builds, span: Span, graph: Graph, work: Path) -> None:
        self._builds = builds
        self._span = span
        self._graph = graph
        self._git = None
        if isinstance(builds.history, Clone):
            self._git = GitBisect(builds.history, work / InWork.BISECT_LOG, find_fix=span.find_fix)
        self._picks: dict[frozenset[tuple[str, Verdict]], str | None] = {}

    def may_undo(self, commit: str) -> list[str]:
        clone = self._builds.history
        if not isinstance(clone, Clone):
            return []
        return commits_that_may_undo(clone, commit, self._span.newer)

    def ask_git(self, verdicts: Mapping[str, Verdict]) -> str | None:
        """This leaves git's own log, with a comment for each verdict on a repaired build."""
        if self._git is None:
            return None
        named = self._git.conclude(self._parents_first(verdicts))
        with self._git.log.open("a", encoding="utf-8") as file:
            for commit in verdicts:
                for repair in self._builds.repairs_of(commit):
                    print(f"# {commit} was built with {repair.name}", file=file)
        said = self._git.error.strip()
        return named or (f"no commit ({said})" if said else "no commit")

    def pick(self, verdicts: Mapping[str, Verdict]) -> str | None:
        """Give the commit that git would test next."""
        key = frozenset(verdicts.items())
        if self._git and key not in self._picks:
            self._picks[key] = self._git.pick(self._parents_first(verdicts))
        return self._picks.get(key)

    def log_so_far(self, verdicts: Mapping[str, Verdict]) -> None:
        """Leave a log of an unfinished search, with which git could go on."""
        ends: dict[str, Verdict] = {self._span.good: "good", self._span.bad: "bad"}
        if self._git:
            self._git.write_log(self._parents_first({**verdicts, **ends}))

    def _parents_first(self, verdicts: Mapping[str, Verdict]) -> dict[str, Verdict]:
        order = sorted(verdicts, key=self._graph.index.__getitem__)
        return {commit: verdicts[commit] for commit in order}
