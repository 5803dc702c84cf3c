"""Go on into another project, where the culprit has moved the revision at which that is pinned."""

from collections.abc import Iterable

from bisector.bisecting.gate import Answer, answer
from bisector.bisecting.tester import Tester
from bisector.model import Kind, Status


def answer_behind_a_pin(outer: Answer, ways: Iterable[Tester]) -> Answer | None:
    """Give the first answer that is about the outer one's symptom, and names commits.

    Each way asks about commits that differ in nothing but the pin. So where the culprit's other
    changes are guilty, its ends behave alike.
    """
    for tester in ways:
        inner = answer(tester)
        conclusion, symptom = inner.conclusion, inner.conclusion.symptom
        if conclusion.status is Status.INCONCLUSIVE and tester.out_of_time:
            break
        if conclusion.status.names_commits and symptom and outer.conclusion.symptom:
            both_slow = symptom.kind is outer.conclusion.symptom.kind is Kind.SLOW
            if both_slow or outer.conclusion.shows(symptom):
                return inner
    return None
