"""The outcome of a run, in the form that a hunt counts.

A test of a suite has a word such as `pass`, `fail`, `crash`, `skip` or `missing`. A whole probe
has `pass`, `skip`, or the pattern of its failure.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Annotated, Literal

from pydantic import PlainSerializer, PlainValidator

from bisector.bisecting.question import Classifier
from bisector.model import Kind, Observation, Signature, Symptom
from bisector.search.matching import FailurePattern
from bisector.suites.lists import Lists
from bisector.suites.verdict import ended_early, skip_as_failure, symptom_of_test

RunOutcome = str | FailurePattern
PASS = "pass"
SKIP = "skip"
MISSING = "missing"
_ANY_MESSAGE = "*"

Summary = Literal["pass", "fail", "skip", "missing", "flaky", "slow"]
"""A night's outcomes in one word, as the dashboard and the reports give them."""

_SUMMARIES: dict[RunOutcome, Summary] = {PASS: "pass", SKIP: "skip", MISSING: "missing"}
_WORDS_OF_THE_LISTS = {Kind.CRASH: "crash", Kind.HANG: "timeout"}


def failure_of(signature: Signature, *, any_message: bool = False) -> FailurePattern:
    """Make the outcome of a probe that fails. With `any_message`, its message varies."""
    kind, phase, code, message = signature
    message = _ANY_MESSAGE if any_message else message
    return FailurePattern(Signature(kind, phase or None, code or None, message), any_message)


def _to_key(outcome: RunOutcome) -> str:
    """Write an outcome as the key of a JSON object, which has to be a string."""
    if isinstance(outcome, str):
        return outcome
    return "|".join(part or "" for part in outcome.signature)


def _from_key(key: str) -> RunOutcome:
    if "|" not in key:
        return key
    kind, phase, code, message = key.split("|", 3)
    signature = Signature(Kind(kind), phase, code, message)
    return failure_of(signature, any_message=message == _ANY_MESSAGE)


StoredOutcome = Annotated[RunOutcome, PlainValidator(_from_key), PlainSerializer(_to_key)]
Counts = Mapping[StoredOutcome, int]


def covers(outcome: RunOutcome, other: RunOutcome) -> bool:
    """Return whether a run with the `other` outcome counts as one with `outcome`."""
    if isinstance(outcome, str) or isinstance(other, str):
        return outcome == other
    return outcome.matches(other.signature)


def is_excused(lists: Lists, probe: str, test: str, outcome: RunOutcome | None) -> bool:
    if isinstance(outcome, FailurePattern):
        outcome = _WORDS_OF_THE_LISTS.get(outcome.signature.kind, "fail")
    return lists.excuses(probe, test, outcome)


def outcome_of(
    run: Observation, test: str, known: Collection[RunOutcome] = ()
) -> RunOutcome | None:
    """Give the outcome of the run, or of one test in it. A `known` one is used if it fits.

    Returns None if the run says nothing, as when the build failed or a suite gave no results.
    """
    if run.symptom.kind is Kind.BUILD_FAILED:
        return None
    if test:
        may_not_have_run = not run.tests or ended_early(run.symptom)
        return run.tests.get(test, None if may_not_have_run else MISSING)
    if run.tests or run.symptom.passed:
        return PASS  # a suite's tests have tracks of their own
    if run.symptom.kind is Kind.CANNOT_TELL:
        return SKIP
    exact = failure_of(run.symptom.signature)
    wider = [outcome for outcome in known if outcome != exact and covers(outcome, exact)]
    return min(wider, key=_to_key, default=exact)


def count_outcomes(
    runs: Iterable[Observation], test: str, known: Collection[RunOutcome]
) -> Counter[RunOutcome]:
    outcomes = (outcome_of(run, test, known) for run in runs)
    return Counter(outcome for outcome in outcomes if outcome)


def summarise(outcomes: Collection[RunOutcome]) -> Summary:
    summaries: set[Summary] = {_SUMMARIES.get(outcome, "fail") for outcome in outcomes}
    return summaries.pop() if len(summaries) == 1 else "flaky"


def symptom_of(run: Observation, test: str) -> Symptom:
    """Describe the outcome of the run, or of one test in it. A skip counts as a failure."""
    outcome = outcome_of(run, test)
    if outcome == PASS:
        return Symptom(Kind.PASS)
    if test and isinstance(outcome, str):
        return skip_as_failure(symptom_of_test(test, outcome, run.messages.get(test, "")))
    if outcome == SKIP:
        return skip_as_failure(replace(run.symptom, detail=f"it is skipped: {run.symptom.detail}"))
    return run.symptom


def classifier(test: str, bad: Collection[RunOutcome], good: Collection[RunOutcome]) -> Classifier:
    """Make a function that rewrites runs for a search for one change of outcome.

    A `bad` outcome becomes the symptom, and a `good` one becomes a pass. Any other outcome stays
    a different failure, which hides the answer at that commit.
    """
    known = {*bad, *good}

    def classify(run: Observation) -> Observation:
        outcome = outcome_of(run, test, known)
        symptom = symptom_of(run, test)
        if outcome in bad:
            symptom = replace(symptom, declared=True)
        elif outcome in good:
            symptom = Symptom(Kind.PASS, "" if symptom.passed else f"as before: {symptom}")
        else:
            symptom = replace(symptom, declared=False, message=_to_key(outcome or ""))
        return replace(run, symptom=symptom, tests={}, messages={})

    return classify
