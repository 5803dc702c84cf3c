"""From the outcomes of a suite's tests to the symptom of the run."""

from collections.abc import Mapping
from difflib import get_close_matches

from bisector.model import Kind, Symptom
from bisector.suites.lists import Lists
from bisector.suites.names import parents_of, same_test
from bisector.suites.suite import ENDS_EARLY, HARMLESS, Results

_NAMES_SHOWN = 5
"""The failed tests that fit in a line of a report."""
_LONGEST_MESSAGE = 2000
"""Characters. Every run stores its message, and a suite may have thousands of failures."""
_MOST_SEARCHED_FOR_A_TYPO = 2000
_SKIPPED = "skipped test"

_KINDS = {
    "crash": Kind.CRASH,
    "timeout": Kind.HANG,
    "skip": Kind.CANNOT_TELL,
    "missing": Kind.CANNOT_TELL,
}
_PHRASES = {
    "skip": "is skipped",
    "missing": "is missing from the results",
    "crash": "crashes",
    "timeout": "times out",
    "warn": "ends with a warning",
    "incomplete": "does not finish",
}


def symptom_of_test(name: str, outcome: str, message: str = "") -> Symptom:
    """Describe one test's outcome. Runs match by the outcome alone, and not by what was said."""
    if outcome == "pass":
        return Symptom(Kind.PASS)
    detail = f"{name} {_PHRASES.get(outcome, 'fails')}{f': {message}' if message else ''}"
    matched_by = outcome if outcome in ("warn", "incomplete") else ""
    return Symptom(_KINDS.get(outcome, Kind.FAILED), detail, message=matched_by)


def skip_as_failure(symptom: Symptom) -> Symptom:
    """Restate a run that gives no verdict, for a test that is known to have run before."""
    if symptom.kind is not Kind.CANNOT_TELL:
        return symptom
    return Symptom(Kind.FAILED, symptom.detail, message=_SKIPPED)


def is_about_a_skip(symptom: Symptom) -> bool:
    return symptom.message == _SKIPPED


def ended_early(symptom: Symptom) -> bool:
    """Say whether the suite's own process died or hung, so that some tests may not have run."""
    return bool(symptom.hang_class or (symptom.kind is Kind.CRASH and symptom.code))


def counted_failures(outcomes: Mapping[str, str], lists: Lists) -> list[str]:
    """List the failed tests that the lists do not excuse. Subtests stand in for their test."""
    failed = {name for name, outcome in outcomes.items() if outcome not in HARMLESS}
    with_failed_subtests = {parent for name in failed for parent in parents_of(name)}
    return sorted(
        name
        for name in failed
        if (name not in with_failed_subtests or outcomes[name] in ENDS_EARLY)
        and not lists.skipped(name)
        and not lists.excuses("", name, outcomes[name])
    )


def suite_verdict(results: Results, lists: Lists) -> Symptom:
    """Judge a run of a whole suite."""
    outcomes = results.outcomes
    if failed := counted_failures(outcomes, lists):
        kind = Kind.CRASH if outcomes[failed[0]] == "crash" else Kind.FAILED
        detail = f"{len(failed)} of {len(outcomes)} failed: {', '.join(failed[:_NAMES_SHOWN])}"
        return Symptom(kind, detail, message=" ".join(failed)[:_LONGEST_MESSAGE])
    if any(outcome not in HARMLESS for outcome in outcomes.values()):
        return Symptom(Kind.PASS, "every failure is a known one")
    if "pass" not in outcomes.values():
        why = "every test was skipped" if outcomes else "no test ran"
        return Symptom(Kind.CANNOT_TELL, why, message=why)
    return Symptom(Kind.PASS)


def one_test(results: Results, wanted: str) -> tuple[Symptom, Results]:
    """Judge a run by one test, and leave out the results of the others."""
    outcomes = results.outcomes
    names = [wanted] if wanted in outcomes else _names_of(wanted, outcomes)
    if not names:
        hint = _other_names(wanted, outcomes)
        return symptom_of_test(wanted, "missing", hint), Results({wanted: "missing"})
    name = max(names, key=lambda each: (outcomes[each] not in HARMLESS, outcomes[each] == "pass"))
    kept = Results()
    kept.add(name, outcomes[name], results.messages.get(name, ""))
    return symptom_of_test(name, outcomes[name], results.messages.get(name, "")), kept


def _names_of(wanted: str, outcomes: Mapping[str, str]) -> list[str]:
    """Find a test that the results spell in another way, or have only the subtests of."""
    if names := [name for name in outcomes if same_test(wanted, name)]:
        return names
    # A name without its class will do, unless several classes have such a test.
    if len(names := [name for name in outcomes if name.endswith(f".{wanted}")]) == 1:
        return names
    return [name for name in outcomes if any(same_test(wanted, each) for each in parents_of(name))]


def _other_names(wanted: str, outcomes: Mapping[str, str]) -> str:
    few = len(outcomes) <= _MOST_SEARCHED_FOR_A_TYPO
    close = get_close_matches(wanted, list(outcomes), n=1) if few else []
    return f"the nearest name is {close[0]}" if close else ""
