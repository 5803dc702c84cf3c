"""The real `git bisect` session: it picks with `--strategy git`, and checks every answer."""

import re
from collections.abc import Mapping
from pathlib import Path

from bisector.history.clone import Clone
from bisector.model import Verdict

_NAMED = re.compile(r"^([0-9a-f]{40,64}) is the first '?\w+'? commit", re.MULTILINE)
_LOGGED = re.compile(r"^git bisect (good|fixed|bad|broken) ([0-9a-f]{40,64})$", re.MULTILINE)


def verdicts_in(log: Path) -> dict[str, Verdict]:
    """Read the good and the bad commits from a log. A missing one has none."""
    text = log.read_text(encoding="utf-8", errors="replace") if log.is_file() else ""
    return {
        commit: "good" if word in ("good", "fixed") else "bad"
        for word, commit in _LOGGED.findall(text)
    }


class GitBisect:
    """Git cannot take a verdict back, so each question replays all the verdicts from the start."""

    def __init__(self, clone: Clone, log: Path, *, find_fix: bool) -> None:
        self._clone, self.log, self._find_fix = clone, log, find_fix
        self.error = ""
        """What git wrote to standard error in the last replay."""

    def pick(self, verdicts: Mapping[str, Verdict]) -> str | None:
        """The commit that git would test next."""
        text = self._replay(verdicts)
        head = self._clone.git.maybe("rev-parse", "--verify", "--quiet", "BISECT_HEAD")
        return head if "Bisecting:" in text and head not in verdicts else None

    def conclude(self, verdicts: Mapping[str, Verdict]) -> str | None:
        """The commit that git names, if it names one. Leaves git's own log in `self.log`."""
        named = _NAMED.search(self._replay(verdicts))
        if log := self._clone.git.maybe("bisect", "log"):
            self.log.write_text(f"{log}\n", encoding="utf-8")
        return named.group(1) if named else None

    def write_log(self, verdicts: Mapping[str, Verdict]) -> list[str]:
        """Write a log for git to replay, and list its commits. `verdicts` go parents first."""
        words = {"good": "good", "bad": "bad", "skip": "skip"}
        start, newer = "git bisect start", "bad"
        if self._find_fix:
            words |= {"good": "fixed", "bad": "broken"}
            start, newer = f"{start} '--term-old=broken' '--term-new=fixed'", "good"
        # Git keeps only the last commit that it is told has the change, so the oldest goes last.
        order = [commit for commit in verdicts if verdicts[commit] != newer]
        order += [commit for commit in reversed(list(verdicts)) if verdicts[commit] == newer]
        lines = [start, *(f"git bisect {words[verdicts[commit]]} {commit}" for commit in order)]
        self.log.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return order

    def _replay(self, verdicts: Mapping[str, Verdict]) -> str:
        order = self.write_log(verdicts)
        git = self._clone.git
        # `git bisect` does not start from a HEAD that names no commit, as a mirror's may.
        if git.maybe("rev-parse", "--verify", "--quiet", "HEAD") is None:
            git("update-ref", "--no-deref", "HEAD", order[0])
        _, text, self.error = git.attempt("bisect", "replay", self.log)
        return text
