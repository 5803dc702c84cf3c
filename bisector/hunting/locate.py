"""Bisect a change that a hunt has established."""

import shlex
from collections.abc import Sequence, Set
from dataclasses import replace
from functools import partial
from pathlib import Path

from bisector.bisecting.question import Classifier, Question
from bisector.hunting.outcome import PASS, RunOutcome, classifier
from bisector.hunting.runs import OutOfTime, ProbeRuns
from bisector.hunting.shared_searches import share_search
from bisector.hunting.track import PendingBisection
from bisector.layout import InWork
from bisector.model import Status
from bisector.recipe import Overrides
from bisector.result import Result
from bisector.session.answering import answer
from bisector.span import Span
from bisector.storage import write_whole
from bisector.testing.build_settings import ProjectWentBack
from bisector.testing.observer import Observer
from bisector.text import fingerprint, short
from bisector.workspace.command_line import flag_words
from bisector.workspace.workspace import Workspace


def locate(
    tester: Observer, span: Span, classify: Classifier | None = None, likely: Sequence[str] = ()
) -> Result:
    """Bisect the span. Raises OutOfTime.

    `likely` are tonight's culprits so far, which are tried first since they are built.
    """
    space = tester.space
    history = space.history
    if history.contains(span.older, span.newer) or not history.related(span.older, span.newer):
        gone = short(span.older)
        return unanswered(span, f"a force push took {gone} away, and left no commits to search")
    try:
        result = answer(tester.conditions, Question(span, classify=classify, likely=tuple(likely)))
    except ProjectWentBack as error:
        return unanswered(span, str(error))
    if result.status is Status.INCONCLUSIVE and space.clock.out_of_time:
        raise OutOfTime
    symptom = result.symptom
    if symptom and not tester.conditions.recipe.probe.spec.bad_if:
        symptom = replace(symptom, declared=False)
    return replace(result, symptom=symptom, bisect_log=_kept_log(space, result))


def unanswered(span: Span, reason: str) -> Result:
    return Result(Status.INCONCLUSIVE, span.good, span.bad, span.find, reason=reason)


def locate_change(
    runs: ProbeRuns,
    test: str,
    change: PendingBisection,
    earlier: Set[RunOutcome],
    likely: list[str],
) -> Result:
    """Bisect a change from the `earlier` outcomes of a probe or a test. Raises OutOfTime."""
    earlier = earlier - {change.outcome}
    is_fix = change.outcome == PASS
    if is_fix:
        classify = classifier(test, bad=earlier, good={PASS})
    else:
        classify = classifier(test, bad={change.outcome}, good={*earlier, PASS})
    tester = runs.of(test if change.alone else "").tester
    span = Span(change.old, change.new, find_fix=is_fix)
    search = partial(locate, tester, span, likely=likely)
    is_shared = test and not change.alone
    result = share_search(runs.searches, span, classify, search) if is_shared else search(classify)
    # A stored run has lost what its test said, which the run that confirmed the change still has.
    if result.symptom is None or (test and change.symptom and not change.symptom.passed):
        result = replace(result, symptom=change.symptom)
    if test and result.repeat_command and not tester.conditions.recipe.probe.selection.test:
        flags = shlex.join(flag_words(Overrides(test=test, whole_suite=True)))
        result = replace(result, repeat_command=f"{result.repeat_command} {flags}")
    return result


def _kept_log(space: Workspace, result: Result) -> str | None:
    """Copy git's log to where the next search does not overwrite it."""
    if result.bisect_log is None:
        return None
    text = Path(result.bisect_log).read_text(encoding="utf-8", errors="replace")
    kept = space.work / InWork.LOGS / f"bisect-{fingerprint(text)[:12]}.log"
    write_whole(kept, text)
    return str(kept)
