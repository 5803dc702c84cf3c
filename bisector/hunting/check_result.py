"""What the check of a branch found, as data, as text and as Markdown for a merge request."""

from dataclasses import dataclass

from bisector.hunting.news import Night, Record, describe_code_changes, describe_outcomes
from bisector.hunting.records import CodeChange, TipOutcome, by_culprit
from bisector.model import Kind
from bisector.outputs.pages import render
from bisector.text import counted, duration, plain, short

_MOST_LISTED = 20
"""A forge takes a comment of about 65,000 characters."""


@dataclass(frozen=True)
class Check:
    """A branch, compared with its merge base."""

    base: str
    findings: Night
    """What has changed, in the form of a night whose tip is the branch's."""
    known: tuple[Record, ...] = ()
    """What fails on the base too, or is listed as failing."""
    flaky: tuple[Record, ...] = ()

    @property
    def worse(self) -> bool:
        return bool(self.findings.regressions or self.findings.broken)

    @property
    def passed(self) -> bool:
        """Whether the branch was tested in full, and nothing got worse."""
        return not self.worse and not self.findings.problems

    @property
    def slower(self) -> list[Record]:
        return [record for record in self.findings.regressions if _is_a_slowdown(record)]

    @property
    def newly_failing(self) -> list[Record]:
        return [record for record in self.findings.regressions if not _is_a_slowdown(record)]

    @property
    def verdict(self) -> str:
        if self.worse:
            return "something got worse"
        return "nothing got worse" if self.passed else "not tested in full"

    def to_json(self) -> Record:
        return self.findings.to_json() | {
            "number": None,
            "base": self.base,
            "worse": self.worse,
            "slower": self.slower,
            "known": list(self.known),
            "flaky": list(self.flaky),
        }

    def markdown(self) -> str:
        """Write a comment for the merge request."""
        findings = self.findings
        changes = {
            "Does not build": [findings.broken] if findings.broken else [],
            "Newly failing": self.newly_failing,
            "Slower": self.slower,
            "Fixed": findings.fixes,
        }
        unchanged = {"Known failures": self.known, "Flaky": self.flaky}
        return render(
            "check.md",
            check=self,
            findings=findings,
            changes={
                title: by_culprit([CodeChange.from_json(record) for record in records])
                for title, records in changes.items()
                if records
            },
            unchanged={
                title: [TipOutcome.from_json(record) for record in records]
                for title, records in unchanged.items()
                if records
            },
            most=_MOST_LISTED,
        )

    def __str__(self) -> str:
        findings = self.findings
        lines = [f"{short(findings.tip)}, against its base {short(self.base)}: {self.verdict}."]
        lines += [f"  {problem}" for problem in findings.problems]
        lines += describe_code_changes("Broken build", [findings.broken] if findings.broken else [])
        lines += describe_code_changes("Newly failing", self.newly_failing)
        lines += describe_code_changes("Slower", self.slower)
        lines += describe_code_changes("Fixed", findings.fixes)
        lines += describe_outcomes("Known", self.known)
        lines += describe_outcomes("Flaky", self.flaky)
        if findings.metrics:
            lines += ["", "Metrics:"]
            lines += [f"  {name}: {n:.3f} of the base" for name, n in findings.metrics.items()]
        cost = f"{counted(findings.builds, 'build')} and {counted(findings.runs, 'probe run')}"
        lines += ["", *findings.notes, f"{cost} in {duration(findings.seconds)}."]
        return plain("\n".join(lines))


def _is_a_slowdown(record: Record) -> bool:
    return bool(record["symptom"]) and record["symptom"]["kind"] == Kind.SLOW
