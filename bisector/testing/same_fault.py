"""Find the failures that are the bad end's fault with another face, from logs and from history."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from bisector.history import History, Repository
from bisector.logs import log_lines
from bisector.model import BuildRuns, Kind, Observation, Signature, Symptom
from bisector.search.matching import NO_VERDICT, similar, without_versions
from bisector.suites.lists import Lists
from bisector.suites.verdict import counted_failures
from bisector.text import normalised, short

_ASSERTION = re.compile(r"\b[Aa]ssertion (?:[`'\"](.+)['\"] failed|failed: (.+))")
_WORD = re.compile(r"[A-Za-z_]\w*")
_IDENTIFIER = re.compile(r"\w*(?:_|[a-z][A-Z])\w*")
_LEAST_COMMON_WORDS = 4
"""A message with fewer words beside a name says too little to be known again."""
_MOST_WORDS_LOOKED_UP = 8


class Seen(NamedTuple):
    commit: str
    run: Observation


class SameFault:
    """Compares each failure with those of the bad end, once."""

    def __init__(self, history: History, good: str, bad: str, lists: Lists) -> None:
        self._history = history
        self._lists = lists
        self._good = good
        self._bad = bad
        self._compared: set[tuple[Signature, Signature]] = set()
        self._lines = cache(_lines)
        self.alike: dict[tuple[Signature, Signature], str] = {}
        """For a failure of the bad end and another that is the same fault, a note on why."""

    def learn(self, evidence: Sequence[BuildRuns]) -> None:
        first: dict[Signature, Seen] = {}
        at_bad: dict[Signature, Seen] = {}
        at_good: list[Observation] = []
        for build in evidence:
            if build.commit == self._good:
                at_good += build.observations[:1]
            for run in build.observations if build.built else ():
                if run.symptom.kind not in NO_VERDICT:
                    found = at_bad if build.commit == self._bad else first
                    found.setdefault(run.symptom.signature, Seen(build.commit, run))
        for fault, bad in at_bad.items():
            for face, other in first.items():
                if face not in at_bad and (fault, face) not in self._compared:
                    self._compared.add((fault, face))
                    if why := self._why_one_fault(bad, other, at_good):
                        self.alike[fault, face] = (
                            f"{short(other.commit)} ends in {other.run.symptom}. That counts as "
                            f"the symptom, since {why}."
                        )

    def notes(self, shows: Callable[[Symptom], bool]) -> list[str]:
        """Explain the first other face that counted as the symptom, if one did."""
        return [
            note
            for (_, face), note in self.alike.items()
            if shows(Symptom(face.kind, "", face.phase, face.code, face.message))
        ][:1]

    def _why_one_fault(self, bad: Seen, other: Seen, at_good: list[Observation]) -> str | None:
        if bad.run.tests or other.run.tests:
            ours, theirs = (
                set(counted_failures(each.run.tests, self._lists)) for each in (bad, other)
            )
            if theirs and ours and (theirs <= ours or ours <= theirs):
                return "the same tests fail at both, and one has more"
            return None
        if not similar(bad.run.symptom.signature, other.run.symptom.signature):
            return None
        if self._also_prints(bad.run, other.run, at_good):
            return "the bad end prints that failure too"
        if self._also_prints(other.run, bad.run, at_good):
            return "it prints the bad end's failure too"
        if self._was_renamed(bad, other):
            return "only a name in the message has changed"
        return None

    def _also_prints(
        self, run: Observation, failure: Observation, at_good: list[Observation]
    ) -> bool:
        """Say whether `run` printed the message of `failure`, apart from what good runs print."""
        if failure.symptom.kind is not Kind.FAILED:
            return False
        wanted = set(without_versions(failure.symptom.message).split(" / "))
        for good in at_good:
            wanted -= self._lines(good.log)
        return bool(wanted) and wanted <= self._lines(run.log)

    def _was_renamed(self, first: Seen, second: Seen) -> bool:
        """Say whether two messages differ only in names that the history replaced."""
        history = self._history
        if not isinstance(history, Repository):
            return False
        texts = [each.run.symptom.detail for each in (first, second)]
        kept = [set(_WORD.findall(each.run.symptom.message)) for each in (first, second)]
        # The message has lost its digits, so a name is looked up as the detail spells it.
        ours, theirs = (
            {word for word in _WORD.findall(text) if normalised(word) in own - others}
            for text, own, others in zip(texts, kept, reversed(kept), strict=True)
        )
        if len(ours | theirs) > _MOST_WORDS_LOOKED_UP:
            return False
        conditions = [_asserted(text) for text in texts]
        if any(conditions):
            if conditions[0] != conditions[1]:
                return False
        elif (
            (len(ours), len(theirs)) != (1, 1)
            or len(kept[0] & kept[1]) < _LEAST_COMMON_WORDS
            or not all(map(_IDENTIFIER.fullmatch, ours | theirs))
            or not all(history.has_word(first.commit, word) for word in ours)
            or not all(history.has_word(second.commit, word) for word in theirs)
        ):
            return False
        # Where either name is there at the other commit too, these are two places in the code.
        still_there = [(second.commit, word) for word in ours]
        still_there += [(first.commit, word) for word in theirs]
        return not any(history.has_word(commit, word) for commit, word in still_there)


def _asserted(text: str) -> str | None:
    """Give the condition of a failed assertion."""
    match = _ASSERTION.search(text)
    return (match[1] or match[2]) if match else None


def _lines(log: str | None) -> set[str]:
    """Read the end of a run's log, with each line as a symptom's message would have it."""
    return {without_versions(normalised(line)) for line in set(log_lines(log))}
