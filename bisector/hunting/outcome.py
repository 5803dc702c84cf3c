"""One run as one track sees it: a word that is the same for every showing of one behaviour."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace

from bisector.hunting.state import Track
from bisector.model import Kind, Observation, Symptom
from bisector.session.bench import Lens

PASS, SKIP, MISSING = "pass", "skip", "missing"
_ANY = "|*"
_WORDS = {SKIP: "is skipped", MISSING: "is missing from the results", "crash": "crashes"}


def outcome(run: Observation, test: str, known: Collection[str] = ()) -> str | None:
    """None if the run says nothing of the track, as when a suite gives no results at all."""
    if run.symptom.kind is Kind.BUILD_FAILED:
        return None
    if test:
        return run.tests.get(test, MISSING) if run.tests else None
    if run.tests or run.symptom.passed:
        return PASS  # a suite's tests have tracks of their own
    if run.symptom.kind is Kind.CANNOT_TELL:
        return SKIP
    word = "|".join(part or "" for part in run.symptom.signature)
    return any_message(word) if any_message(word) in known else word


def counts_of(runs: Iterable[Observation], track: Track) -> Counter[str]:
    return Counter(filter(None, (outcome(run, track.test, track.seen) for run in runs)))


def any_message(word: str) -> str:
    """For a failure whose message differs from run to run."""
    return "|".join(word.split("|")[:3]) + _ANY if "|" in word else word


def brief(words: Collection[str]) -> str:
    """For the dashboard: pass, fail, skip, missing or flaky."""
    kinds = {word if word in (PASS, SKIP, MISSING) else "fail" for word in words}
    return kinds.pop() if len(kinds) == 1 else "flaky"


def symptom_of(run: Observation, test: str) -> Symptom:
    word = outcome(run, test)
    if test and word:
        kind = {PASS: Kind.PASS, "crash": Kind.CRASH}.get(word, Kind.FAILED)
        return Symptom(kind, "" if word == PASS else f"{test} {_WORDS.get(word, 'fails')}")
    if word == SKIP:
        return Symptom(Kind.FAILED, f"it is skipped: {run.symptom.detail}")
    return Symptom(Kind.PASS) if word == PASS else run.symptom


def lens(test: str, bad: Collection[str], good: Collection[str]) -> Lens:
    """Shows the search the `bad` outcomes as its symptom, and any unlisted one as a mask."""
    known = {*bad, *good}

    def look(run: Observation) -> Observation:
        word, symptom = outcome(run, test, known), symptom_of(run, test)
        if word in bad:
            return replace(run, symptom=replace(symptom, declared=True), tests={})
        if word in good:
            was = "" if symptom.passed else f"as before: {symptom}"
            return replace(run, symptom=Symptom(Kind.PASS, was), tests={})
        return replace(run, symptom=replace(symptom, declared=False, message=word or ""), tests={})

    return look
