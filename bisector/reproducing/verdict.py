"""What came of testing a claim, as data and as text."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from textwrap import shorten
from typing import Literal

from pydantic import SerializerFunctionWrapHandler, model_serializer

from bisector.model import Commit, Status, Symptom
from bisector.outputs.terminal import describe_evidence, describe_result
from bisector.records import Json, Record
from bisector.reproducing.claim import Hint, PassedOver
from bisector.result import Outcome, Result
from bisector.text import counted, duration, plain, short

_SYMPTOM_WIDTH = 200


@dataclass(frozen=True)
class Reproduction(Record):
    """The result of testing a claim. A dry run only reads the report, and is `inconclusive`."""

    status: Literal[
        "confirmed", "refuted", "not-reproduced", "inconclusive", "found", "range", "no-good"
    ]
    """The last three are a bisection's, and come only where no commit is claimed."""
    reason: str
    claimed: str | None
    good: str | None
    bad: str | None
    candidates: tuple[Commit, ...] = field(default=(), metadata={"exclude": True})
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
    """The commits on which the report's verdict does not hold, each with that verdict."""
    notes: tuple[str, ...] = ()
    builds: int = 0
    runs: int = 0
    seconds: float = 0.0
    dry_run: bool = False
    mentioned: tuple[Hint, ...] = ()
    """The other revisions that the report names, the oldest first."""
    passed_over: tuple[PassedOver, ...] = ()
    guessed: tuple[str, ...] = ()
    """Which of `good` and `bad` are only guesses from the report's wording."""
    logged: tuple[str, ...] = field(default=(), metadata={"exclude": True})
    """The commits of a pasted `git bisect log`."""
    tried: Mapping[str, Symptom] = field(default_factory=dict, metadata={"exclude": True})
    """How the probe first ended on each revision that was tried as an end."""

    @property
    def culprit(self) -> str | None:
        """The claimed commit if that is confirmed, or the one that was found in its place."""
        found = self.search.culprit if self.search else None
        return self.claimed if self.status == "confirmed" else found

    @property
    def first_bad(self) -> str | None:
        """The culprit, unless the search was for a fix."""
        return None if self.search and self.search.find == "fix" else self.culprit

    @model_serializer(mode="wrap")
    def _over_the_last_result(self, write: SerializerFunctionWrapHandler) -> Json:
        """In JSON, these fields are laid over those of the last bisection."""
        unsearched = Result(Status.INCONCLUSIVE, "", "", "regression", self.candidates)
        last = self.search or self.check or unsearched
        steps = [step for result in (self.check, self.search) if result for step in result.steps]
        fields: Json = last.to_json() | write(self)
        if last is self.check and self.status != "confirmed":
            fields["candidates"] = []
        return fields | {
            "culprit": self.culprit,
            "steps": [step.to_json() for step in steps],
            "mentioned": [self._hint_json(hint) for hint in self.mentioned],
            "wrong_steps": [{"commit": commit, "said": said} for commit, said in self.wrong_steps],
        }

    def __str__(self) -> str:
        if self.search and not self.claimed:
            lines = [describe_result(self.search)]
        else:
            headline = "Read" if self.dry_run else self.status.replace("-", " ").capitalize()
            lines = [f"{headline}: {self.reason}.", *self._commit_lines()]
        if self.check:
            lines += describe_evidence(self.check)
        if self.search and self.claimed:
            lines += ["", describe_result(self.search)]
        if self.mentioned and (self.dry_run or self.tried):
            lines += ["", "The report mentions, oldest first:"]
            for hint in self.mentioned:
                lines += [self._hint_line(hint), *([f"      in: {hint.line}"] if hint.line else [])]
        if self.passed_over:
            lines += ["", "Not taken for the driver's version; --good and --bad overrule this:"]
            for each in self.passed_over:
                lines += [f"  {each.word}, since {each.why}", f"      in: {each.line}"]
        if notes := self._all_notes():
            lines += ["", *notes]
        if self.check or self.search or self.tried:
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
        lines = []
        for role, commit in roles:
            remark = "(a guess)" if role in self.guessed else subjects.get(commit or "", "")
            if commit:
                lines.append(f"  {role:8}{commit} {remark}".rstrip())
        return lines

    def _hint_json(self, hint: Hint) -> Json:
        symptom = self.tried.get(hint.commit)
        outcome = symptom.to_json() if symptom else None
        read = {"commit": hint.commit, "word": hint.word, "line": hint.line, "guess": hint.guess}
        return {**read, "symptom": outcome}

    def _hint_line(self, hint: Hint) -> str:
        line = f"  {short(hint.commit)}"
        if not hint.commit.startswith(hint.word):
            line += f", as {hint.word}"
        if hint.guess:
            line += f" (a guess from the wording: {hint.guess})"
        if self.dry_run:
            return line
        symptom = self.tried.get(hint.commit)
        if symptom is None:
            return f"{line}: not needed as an end"
        return f"{line}: by itself, {shorten(str(symptom), _SYMPTOM_WIDTH, placeholder=' ...')}"

    def _all_notes(self) -> list[str]:
        words = {hint.commit: hint.word for hint in self.mentioned}
        notes = []
        for commit, said in self.wrong_steps:
            if commit in self.logged:
                notes.append(f"The log calls {short(commit)} {said}, and that is wrong.")
            else:
                seen = "it has the fault" if said == "good" else "it passes here"
                name = short(words.get(commit, commit))
                notes.append(f"The report seems to call {name} {said}, which is wrong: {seen}.")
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
