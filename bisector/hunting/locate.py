"""Bisect a change that a hunt has established."""

from contextlib import suppress
from dataclasses import replace

from bisector.building.stack import Focus
from bisector.errors import InputError
from bisector.hunting.runs import OutOfTime
from bisector.model import Status
from bisector.result import Result
from bisector.session.bench import Bench, Lens
from bisector.session.bisection import past_the_followers
from bisector.session.loop import Loop
from bisector.text import short


def locate(
    bench: Bench, old: str, new: str, lens: Lens | None, *, fix: bool, likely: list[str]
) -> Result:
    """`likely` are tonight's culprits so far, which are tried first since they are built.

    Raises OutOfTime.
    """
    space, baseline = bench.space, bench.baseline
    good, bad = (new, old) if fix else (old, new)
    try:
        if space.history.contains(old, new) or not space.history.related(old, new):
            reason = f"a force push took {short(old)} away, and left no commits to search"
            return Result(
                Status.INCONCLUSIVE, good, bad, "fix" if fix else "regression", reason=reason
            )
        bench.lens = lens
        ends = [pair for culprit in likely if (pair := _edge(bench, culprit, old, new, fix=fix))]
        for older, newer in [*ends[:1], (old, new)]:
            bench.good, loop = newer if fix else older, Loop(bench, find_fix=fix, metric=not lens)
            result = loop.between(older, newer)
            if not loop.finished:
                raise OutOfTime
            if result.culprit:
                break
        with suppress(InputError):  # a follower's own branch may have been rewound
            result = past_the_followers(bench, result)
        symptom = result.symptom and replace(result.symptom, declared=False)
        return replace(result, symptom=symptom, bisect_log=None)
    finally:
        bench.lens, bench.good, bench.ends, bench.baseline = None, None, (), baseline
        if space.builder.focus != Focus():
            space.builder.turn_to(Focus())


def _edge(bench: Bench, commit: str, old: str, new: str, *, fix: bool) -> tuple[str, str] | None:
    """The commit and its parent, if one run of each says that the change is there."""
    history, lens = bench.space.history, bench.lens
    parents = history.parents(commit)
    inside = history.contains(new, commit) and not history.contains(old, commit)
    if lens is None or len(parents) != 1 or not inside:
        return None
    good, bad = (commit, parents[0]) if fix else (parents[0], commit)
    shows = lens(bench.observe(bad, clean=True)).symptom.declared
    passes = shows and lens(bench.observe(good, clean=True)).symptom.passed
    return (parents[0], commit) if passes else None
