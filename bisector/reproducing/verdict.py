"""What came of testing a claim, as data and as text."""

from dataclasses import dataclass
from typing import Any, Literal

from bisector.model import Commit, Status
from bisector.report.terminal import describe_evidence, describe_result
from bisector.result import Outcome, Result
from bisector.text import counted, duration, plain, short


@dataclass(frozen=True)
class Reproduction:
    """The result of testing a claim. A dry run only reads the report, and is `inconclusive`."""

    status: Literal["confirmed", "refuted", "not-reproduced", "inconclusive"]
    reason: str
    claimed: str | None
    good: str | None
    bad: str | None
    candidates: tuple[Commit, ...] = ()
    """What the report may mean by its claim."""
    fixes: tuple[str, ...] = ()
    """The commits that the report calls a fix."""
    check: Result | None = None
    """The claimed commit against its parents."""
    search: Result | None = None
    """The bisection that followed."""
    tip: Outcome | None = None
    tip_fails: bool | None = None
    wrong_steps: tuple[tuple[str, str], ...] = ()
    """The commits of a pasted log whose verdict does not hold, each with that verdict."""
    notes: tuple[str, ...] = ()
    builds: int = 0
    runs: int = 0
    seconds: float = 0.0
    dry_run: bool = False

    @property
    def culprit(self) -> str | None:
        """The claimed commit if that is confirmed, or the one that was found in its place."""
        found = self.search.culprit if self.search else None
        return self.claimed if self.status == "confirmed" else found

    def to_json(self) -> dict[str, Any]:
        """Return the fields of the last bisection, with those of the claim laid over them."""
        results = [result for result in (self.check, self.search) if result]
        if results:
            record = results[-1].to_json()
        else:
            record = Result(Status.INCONCLUSIVE, "", "", "regression", self.candidates).to_json()
        if self.check and not self.search and self.status != "confirmed":
            record["candidates"] = []
        return record | {
            "culprit": self.culprit,
            "steps": [step.to_json() for result in results for step in result.steps],
            "status": self.status,
            "reason": self.reason,
            "claimed": self.claimed,
            "good": self.good,
            "bad": self.bad,
            "fixes": list(self.fixes),
            "check": self.check.to_json() if self.check else None,
            "search": self.search.to_json() if self.search else None,
            "tip": self.tip.to_json() if self.tip else None,
            "tip_fails": self.tip_fails,
            "wrong_steps": [{"commit": commit, "said": said} for commit, said in self.wrong_steps],
            "notes": list(self.notes),
            "builds": self.builds,
            "runs": self.runs,
            "seconds": self.seconds,
            "dry_run": self.dry_run,
        }

    def __str__(self) -> str:
        headline = "Read" if self.dry_run else self.status.replace("-", " ").capitalize()
        lines = [f"{headline}: {self.reason}.", *self._commit_lines()]
        if self.check:
            lines += describe_evidence(self.check)
        if self.search:
            lines += ["", describe_result(self.search)]
        if notes := self._all_notes():
            lines += ["", *notes]
        if self.check:
            cost = f"{counted(self.builds, 'build')} and {counted(self.runs, 'probe run')}"
            lines += ["", f"In all, {cost} in {duration(self.seconds)}."]
        return plain("\n".join(lines))

    def _commit_lines(self) -> list[str]:
        """List the commits that the claim names, each with its role."""
        subjects = {commit.hash: commit.subject for commit in self.candidates}
        roles = [("claimed", self.claimed), ("good", self.good), ("bad", self.bad)]
        roles += [("fix", commit) for commit in self.fixes]
        if not self.claimed:
            roles += [("perhaps", commit) for commit in subjects]
        return [
            f"  {role:8}{commit} {subjects.get(commit, '')}".rstrip()
            for role, commit in roles
            if commit
        ]

    def _all_notes(self) -> list[str]:
        notes = [
            f"The log calls {short(commit)} {said}, and that is wrong."
            for commit, said in self.wrong_steps
        ]
        if self.tip and self.tip.commit:
            if self.tip_fails is None:
                verdict = "gives no verdict"
            elif self.tip_fails:
                verdict = "still has the fault"
            else:
                verdict = "does not have the fault"
            seen = f"{self.tip.example.symptom}, in {counted(len(self.tip.runs), 'run')}"
            notes.append(f"The tip, {short(self.tip.commit.hash)}, {verdict}: {seen}.")
        return [*notes, *self.notes]
