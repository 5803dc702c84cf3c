"""What came of testing a claim, as data and as text."""

from dataclasses import dataclass
from typing import Any, Literal

from bisector.model import Commit, Status
from bisector.report.terminal import describe_evidence, describe_result
from bisector.result import RESULT_FORMAT, Outcome, Result
from bisector.text import counted, duration, plain, short


@dataclass(frozen=True)
class Reproduction:
    """`status` is `inconclusive` for a dry run, which only reads the report."""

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
        """A bisection's fields, with those of the claim."""
        last = self.search or self.check
        empty = Result(Status.INCONCLUSIVE, "", "", "regression", self.candidates)
        record = (last or empty).to_json()
        record["steps"] = [s.to_json() for r in (self.check, self.search) if r for s in r.steps]
        if self.status != "confirmed" and not self.search:
            record["candidates"] = [c.hash for c in self.candidates] if not self.check else []
        own = {name: value for name, value in vars(self).items() if name != "candidates"}
        own |= {
            name: part and part.to_json()
            for name in ("check", "search", "tip")
            for part in [own[name]]
        }
        own["wrong_steps"] = [{"commit": c, "said": said} for c, said in self.wrong_steps]
        return {**record, **own, "format": RESULT_FORMAT, "culprit": self.culprit}

    def __str__(self) -> str:
        headline = "Read" if self.dry_run else self.status.replace("-", " ").capitalize()
        lines = [f"{headline}: {self.reason}."]
        subjects = {commit.hash: commit.subject for commit in self.candidates}
        roles = [("claimed", self.claimed), ("good", self.good), ("bad", self.bad)]
        roles += [("fix", commit) for commit in self.fixes]
        roles += [("perhaps", commit) for commit in subjects if not self.claimed]
        lines += [f"  {role:8}{c} {subjects.get(c, '')}".rstrip() for role, c in roles if c]
        lines += describe_evidence(self.check) if self.check else []
        lines += ["", describe_result(self.search)] if self.search else []
        notes = [
            f"The log calls {short(c)} {said}, and that is wrong." for c, said in self.wrong_steps
        ]
        if self.tip and self.tip.commit:
            state = {True: "still has the fault", False: "does not have the fault"}
            said = state[self.tip_fails] if self.tip_fails is not None else "gives no verdict"
            seen = f"{self.tip.example.symptom}, in {counted(len(self.tip.runs), 'run')}"
            notes.append(f"The tip, {short(self.tip.commit.hash)}, {said}: {seen}.")
        lines += ["", *notes, *self.notes] if notes or self.notes else []
        if self.check:
            cost = f"{counted(self.builds, 'build')} and {counted(self.runs, 'probe run')}"
            lines += ["", f"In all, {cost} in {duration(self.seconds)}."]
        return plain("\n".join(lines))
