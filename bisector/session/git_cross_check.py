"""Let a real `git bisect` check the answer, and pick the commits with `--strategy git`."""

from collections.abc import Mapping
from dataclasses import replace

from bisector.history import GitBisect
from bisector.model import Status, Verdict
from bisector.search import Conclusion, Graph


class GitCrossCheck:
    """Puts the search's verdicts to a real `git bisect`."""

    def __init__(self, git: GitBisect, graph: Graph) -> None:
        self._git, self._graph = git, graph
        self._picks: dict[frozenset[tuple[str, Verdict]], str | None] = {}

    def _parents_first(self, verdicts: Mapping[str, Verdict]) -> dict[str, Verdict]:
        return {
            commit: verdicts[commit]
            for commit in sorted(verdicts, key=self._graph.index.__getitem__)
        }

    def pick(self, verdicts: Mapping[str, Verdict]) -> str | None:
        key = frozenset(verdicts.items())
        if key not in self._picks:
            self._picks[key] = self._git.pick(self._parents_first(verdicts))
        return self._picks[key]

    def log_so_far(self, verdicts: Mapping[str, Verdict]) -> None:
        """Leave a log of an unfinished search, with which git could go on."""
        self._git.write_log(self._parents_first(verdicts))

    def check(self, conclusion: Conclusion) -> Conclusion:
        """Write the log. A culprit stands only if git names it too."""
        named = self._git.conclude(self._parents_first(conclusion.verdicts))
        if conclusion.status is Status.FOUND and named != conclusion.candidates[0]:
            reason = f"git bisect, given the same verdicts, names {named or 'no commit'}"
            if self._git.error:
                reason += f" ({self._git.error.strip()})"
            return replace(conclusion, status=Status.INCONCLUSIVE, reason=reason)
        return conclusion
