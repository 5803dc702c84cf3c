"""Search for a change in a measure of the code. It has no noise, so one run settles a build."""

from dataclasses import replace

from bisector.bisecting.question import GoodEnd, Question
from bisector.model import Change, Kind, Observation, Status, Symptom
from bisector.result import Result
from bisector.session.answering import answer
from bisector.span import Span
from bisector.testing.conditions import Conditions
from bisector.testing.observer import Observer


def answer_for_a_measure(
    conditions: Conditions, span: Span, parents: tuple[str, ...] = ()
) -> Result:
    """Find where the measure gets halfway from the good end's to the bad end's."""
    what = conditions.recipe.probe.spec.measure
    question = Question(span, GoodEnd.UNPROVEN if parents else GoodEnd.TRUSTED, parents=parents)
    observer = Observer(conditions.runner.space, conditions)
    good, bad = (observer.observe(end).metric for end in (span.good, span.bad))
    if good is None or bad is None:
        return answer(conditions, question)  # An end fails, and the search says how.
    halfway = max(good, (good + bad) / 2)

    def classify(run: Observation) -> Observation:
        if run.metric is None or run.metric <= halfway:
            return run
        detail = f"{what}: {run.metric:.0f}, against {good:.0f} at the good end"
        return replace(run, symptom=Symptom(Kind.FAILED, detail, declared=True))

    result = answer(conditions, replace(question, classify=classify))
    if result.status is Status.NOT_REPRODUCED:
        return replace(
            result, reason=f"{what}: {bad:.0f} at the bad end, and {good:.0f} at the good"
        )
    sides = result.edge("good"), result.edge("bad")
    before, after = (side.metric if side else None for side in sides)
    if before is None or after is None or not result.status.names_commits:
        return result
    detail = f"{what}: {before:.0f} on the good side, and {after:.0f} on the bad side"
    notes = [f"Between the ends it goes from {good:.0f} to {bad:.0f}, so it moves elsewhere too."]
    share = after / before - 1 if before else None
    return replace(
        result,
        symptom=Symptom(Kind.SLOW, detail),
        change=None if share is None else Change(share, share, share),
        notes=(*result.notes, *(notes if (before, after) != (good, bad) else ())),
    )
