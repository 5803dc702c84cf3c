"""See that the culprit's change is still in force, where history hints that it was undone."""

from dataclasses import replace

from bisector.history import Clone
from bisector.history.undoing import commits_that_may_undo
from bisector.model import Status
from bisector.search import Conclusion
from bisector.session.search_run import SearchRun
from bisector.testing.conditions import GoodEnd


def later_suspects(run: SearchRun, conclusion: Conclusion) -> list[str]:
    """List the commits of the range that look as if they undo the culprit."""
    question, history = run.question, run.builds.history
    if conclusion.status is not Status.FOUND or question.parents or not isinstance(history, Clone):
        return []
    return commits_that_may_undo(history, conclusion.candidates[0], question.span.newer)


def undone_at(run: SearchRun, conclusion: Conclusion) -> str | None:
    """Find a later commit of the range that behaves as the culprit's parent did, if one does."""
    question = run.question
    for later in later_suspects(run, conclusion):
        parent = next(commit for commit in conclusion.bounds if commit not in conclusion.candidates)
        span = replace(question.span, older=parent, newer=later)
        comparison = replace(question, span=span, good_end=GoodEnd.UNPROVEN, parents=(parent,))
        ending = SearchRun(run.space, comparison).conclude()
        if ending.status.ends_agree:
            return later
    return None
