"""Name the outcome of a run, so that a hunt can count and store it.

A test of a suite has an outcome such as `pass`, `fail`, `crash`, `skip` or `missing`. A whole
probe has `pass`, `skip`, or the name of a failure, which is `kind|phase|code|message`. A failure
whose message differs from run to run has `*` for its message.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Literal

from bisector.model import Kind, Observation, Signature, Symptom
from bisector.search.matching import FailurePattern
from bisector.suites.verdict import ended_early, skip_as_failure, symptom_of_test

PASS = "pass"
SKIP = "skip"
MISSING = "missing"
_ANY_MESSAGE = "*"

Summary = Literal["pass", "fail", "skip", "missing", "flaky", "slow"]
"""A night's outcomes in one word, as the dashboard and the reports give them."""

_SUMMARIES: dict[str, Summary] = {PASS: "pass", SKIP: "skip", MISSING: "missing"}


def failure_name(pattern: FailurePattern) -> str:
    kind, phase, code, message = pattern.signature
    return "|".join(
        [kind, phase or "", code or "", _ANY_MESSAGE if pattern.any_message else message]
    )


def failure_pattern(outcome: str) -> FailurePattern | None:
    """Read a failure's name. Returns None for any other outcome."""
    if "|" not in outcome:
        return None
    kind, phase, code, message = outcome.split("|", 3)
    signature = Signature(Kind(kind), phase or None, code or None, message)
    return FailurePattern(signature, any_message=message == _ANY_MESSAGE)


def covers(outcome: str, other: str) -> bool:
    """Return whether a run with the `other` outcome counts as one with `outcome`."""
    pattern, other_pattern = failure_pattern(outcome), failure_pattern(other)
    if pattern and other_pattern:
        return pattern.matches(other_pattern.signature)
    return outcome == other


def outcome_of(run: Observation, test: str, known: Collection[str] = ()) -> str | None:
    """Name the outcome of the run, or of one test in it. A `known` name is used if it fits.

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
    exact = failure_name(FailurePattern(run.symptom.signature))
    wider = [outcome for outcome in known if outcome != exact and covers(outcome, exact)]
    return min(wider, default=exact)


def count_outcomes(runs: Iterable[Observation], test: str, known: Collection[str]) -> Counter[str]:
    outcomes = (outcome_of(run, test, known) for run in runs)
    return Counter(outcome for outcome in outcomes if outcome)


def summarise(outcomes: Collection[str]) -> Summary:
    summaries: set[Summary] = {_SUMMARIES.get(outcome, "fail") for outcome in outcomes}
    return summaries.pop() if len(summaries) == 1 else "flaky"


def symptom_of(run: Observation, test: str) -> Symptom:
    """Describe the outcome of the run, or of one test in it. A skip counts as a failure."""
    outcome = outcome_of(run, test)
    if outcome == PASS:
        return Symptom(Kind.PASS)
    if test and outcome:
        return skip_as_failure(symptom_of_test(test, outcome, run.messages.get(test, "")))
    if outcome == SKIP:
        return skip_as_failure(replace(run.symptom, detail=f"it is skipped: {run.symptom.detail}"))
    return run.symptom


def classifier(
    test: str, bad: Collection[str], good: Collection[str]
) -> Callable[[Observation], Observation]:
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
            symptom = replace(symptom, declared=False, message=outcome or "")
        return replace(run, symptom=symptom, tests={}, messages={})

    return classify
