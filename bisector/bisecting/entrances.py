"""The searches that do not start from two given ends. Each ends at the gate, as any other does."""

from collections.abc import Callable, Sequence

from bisector.bisecting.checks.one_project import ask_which_project
from bisector.bisecting.gate import Answer, answer, answer_instead
from bisector.bisecting.question import GoodEnd, Question
from bisector.bisecting.tester import Revisions, Tester
from bisector.model import Event
from bisector.span import Span
from bisector.text import short

_FIRST_GUESS = 8
"""The first guess at a good end is this many commits back: most regressions are recent."""
_WIDENING = 4
"""Each guess is this many times as far back, which costs two more builds if it is right."""


def answer_without_a_good_end(
    first_parents: Sequence[str], tester_for: Callable[[Question], Tester]
) -> Answer:
    """Guess at a good end in widening steps. `first_parents` go from the bad end to the root."""
    distance = _FIRST_GUESS
    while True:
        is_last = distance >= len(first_parents) - 1
        span = Span(first_parents[-1 if is_last else distance], first_parents[0])
        tester = tester_for(Question(span, GoodEnd.UNPROVEN if is_last else GoodEnd.GUESSED))
        tester.tell(Event("note", f"trying {short(span.older)} as the good end"))
        found = answer(tester)
        if is_last or not found.conclusion.look_further:
            return found
        distance *= _WIDENING


def answer_for_a_stack(tester: Tester, before: Revisions, after: Revisions) -> Answer:
    """Find the project that is guilty between two stacks, and then its commit."""
    return answer_instead(ask_which_project(tester, before, after), tester.question.span)
