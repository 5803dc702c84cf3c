"""Bisect a change that a hunt has established."""

from contextlib import suppress
from dataclasses import replace

from bisector.errors import InputError
from bisector.hunting.runs import OutOfTime
from bisector.model import Status
from bisector.result import Result
from bisector.session.answering import answer
from bisector.session.guilty_project import past_the_followers
from bisector.session.question import Classifier, Question
from bisector.session.tester import Tester
from bisector.span import Span
from bisector.text import short


def locate(tester: Tester, span: Span, classify: Classifier | None, likely: list[str]) -> Result:
    """Bisect the span. Raises OutOfTime.

    `likely` are tonight's culprits so far, which are tried first since they are built.
    """
    space = tester.space
    history = space.history
    if history.contains(span.older, span.newer) or not history.related(span.older, span.newer):
        reason = f"a force push took {short(span.older)} away, and left no commits to search"
        return Result(Status.INCONCLUSIVE, span.good, span.bad, span.find, reason=reason)
    spans = [span]
    for commit in likely:
        if classify and (narrow := _span_of_commit(tester, commit, span, classify)):
            spans.insert(0, narrow)
            break
    for each in spans:
        question = Question(tester.conditions, each, classify=classify)
        result = answer(space, question)
        if result.status is Status.INCONCLUSIVE and space.clock.out_of_time:
            raise OutOfTime
        if result.culprit:
            break
    with suppress(InputError):  # A follower's own branch may have been rewound.
        result = past_the_followers(space, question, result)
    symptom = replace(result.symptom, declared=False) if result.symptom else None
    return replace(result, symptom=symptom, bisect_log=None)


def _span_of_commit(tester: Tester, commit: str, span: Span, classify: Classifier) -> Span | None:
    """Give the commit with its parent, if one run of each says that the change is there."""
    history = tester.space.history
    parents = history.parents(commit)
    inside = history.contains(span.newer, commit) and not history.contains(span.older, commit)
    if len(parents) != 1 or not inside:
        return None
    narrow = replace(span, older=parents[0], newer=commit)
    if not classify(tester.observe(narrow.bad, clean=True)).symptom.declared:
        return None
    return narrow if classify(tester.observe(narrow.good, clean=True)).symptom.passed else None
