"""Let the tests that broke together share one search.

A search sees nothing of a run but its restated symptom. So if two tests restate every run of a
search alike, that search is the other test's too, with all of its checks. Where they part, the
other test gets a search of its own, which starts from the same stored runs.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from bisector.bisecting.question import Classifier
from bisector.model import Observation, Signature
from bisector.result import Result
from bisector.span import Span


@dataclass
class Search:
    span: Span
    result: Result
    runs: dict[float, tuple[Observation, Signature]]
    """By its time: each run that the search saw, and what it was restated as."""


def share_search(
    earlier: list[Search], span: Span, classify: Classifier, search: Callable[[Classifier], Result]
) -> Result:
    """Give the result of an `earlier` search that fits, or else call `search` and add that one."""
    for made in earlier:
        alike = (classify(run).symptom.signature == was for run, was in made.runs.values())
        if made.span == span and made.runs and all(alike):
            return _restated(made, classify)
    runs: dict[float, tuple[Observation, Signature]] = {}

    def classify_and_note(run: Observation) -> Observation:
        restated = classify(run)
        runs[run.time] = run, restated.symptom.signature
        return restated

    result = search(classify_and_note)
    earlier.append(Search(span, result, runs))
    return result


def _restated(made: Search, classify: Classifier) -> Result:
    """Have the result speak of another test."""
    steps = tuple(
        replace(step, example=classify(made.runs[step.example.time][0]))
        if step.example.time in made.runs
        else step
        for step in made.result.steps
    )
    result = replace(made.result, steps=steps)
    bad = result.edge("bad")
    return replace(result, symptom=replace(bad.example.symptom, declared=False)) if bad else result
