"""From a question to a result, in a real work directory. Every command that searches comes here."""

from dataclasses import replace

from bisector.bisecting import entrances, gate
from bisector.bisecting.question import Question
from bisector.building.stack import SearchAxis
from bisector.errors import InputError
from bisector.layout import InWork
from bisector.model import Observation, Status
from bisector.result import Result
from bisector.session.pins import behind_its_pins
from bisector.session.summary import summarise
from bisector.span import Span, older_and_newer
from bisector.testing.conditions import Conditions
from bisector.testing.real_tester import Application, RealTester
from bisector.testing.set_up_faults import looks_like_set_up, set_up_fault
from bisector.text import short


def answer(
    conditions: Conditions, question: Question, application: Application | None = None
) -> Result:
    """Search between the question's ends, and check what is found."""
    return _result(gate.answer(RealTester(conditions, question, application)))


def answer_without_a_good_end(conditions: Conditions, bad: str) -> Result:
    """Try ever older commits as the good end, until one proves to be good."""

    def tester_for(question: Question) -> RealTester:
        builds = conditions.builds.for_range(question.span.older, bad)
        return RealTester(replace(conditions, builds=builds), question)

    history = conditions.builds.history
    line = history.first_parents(bad)
    if len(line) == 1:
        raise InputError(
            f"{short(bad)} has no parent in {history.name}, so there is nothing to bisect"
        )
    found = entrances.answer_without_a_good_end(line, tester_for)
    symptom = found.conclusion.symptom
    if found.conclusion.status is Status.NO_GOOD and symptom and looks_like_set_up(symptom):
        raise set_up_fault(Observation(symptom), conditions.recipe.probe)
    return _result(found)


def answer_for_a_stack(conditions: Conditions, span: Span) -> Result:
    """Search a stack in which the recipe gives other projects a good and a bad commit too."""
    stack = conditions.builds.builder.stack
    first, last = older_and_newer("good", "bad", find_fix=span.find_fix)
    before = stack.revisions(span.older, SearchAxis(), first)
    after = stack.revisions(span.newer, SearchAxis(), last)
    before = {name: before[name] for name in stack.projects}  # They move in the order of building.
    tester = RealTester(conditions, Question(span))
    return _result(entrances.answer_for_a_stack(tester, before, after))


def answer_so_far(conditions: Conditions, question: Question, reason: str) -> Result:
    tester = RealTester(conditions, question)
    return summarise(gate.answer_so_far(tester, reason))


def _result(found: gate.Answer) -> Result:
    """Keep git's log only if it leads to the answer, or if git could go on from it."""
    tester, conclusion = found.tester, found.conclusion
    assert isinstance(tester, RealTester)
    if not conclusion.status.names_commits:
        (tester.space.work / InWork.BISECT_LOG).unlink(missing_ok=True)
        if conclusion.status is Status.INCONCLUSIVE and tester.out_of_time:
            tester.history.log_so_far(conclusion.verdicts)
    return behind_its_pins(found, summarise(found), summarise)
